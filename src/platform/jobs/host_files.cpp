#include "platform/jobs/host_files.h"

#include <algorithm>

namespace clary::platform {
namespace {

constexpr int max_links = 8;

}  // namespace

std::optional<fs::path> HostFiles::outside_name(const fs::path& path) const {
  for (fs::path folder = path; folder.has_relative_path(); folder = folder.parent_path()) {
    if (const auto found = folders_.find(folder); found != folders_.end())
      return folder == path ? found->second : found->second / path.lexically_relative(folder);
  }
  return std::nullopt;
}

std::optional<fs::path> HostFiles::resolve(const fs::path& path, int links_left) const {
  std::optional<fs::path> resolved = "/";
  for (const fs::path& part : path.relative_path()) {
    if (part.empty() || part == ".") continue;
    const fs::path next = part == ".." ? resolved->parent_path() : *resolved / part;
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(outside_name(next).value_or(""), not_a_link);
    resolved = not_a_link       ? next
               : links_left > 0 ? resolve(*resolved / target, links_left - 1)
                                : std::nullopt;
    if (!resolved) break;
  }
  return resolved;
}

std::optional<fs::path> HostFiles::locate(const fs::path& path) const {
  const std::optional<fs::path> resolved = resolve(path, max_links);
  const std::optional<fs::path> real = resolved ? outside_name(*resolved) : std::nullopt;
  std::error_code ignored;
  return real && fs::exists(*real, ignored) ? real : std::nullopt;
}

void HostFiles::add_entries(const fs::path& folder, const fs::path& name, std::vector<fs::path>& open_folders,
                            std::map<std::string, fs::path>& entries) const {
  for (const fs::directory_entry& entry : fs::directory_iterator(open_folders.back())) {
    const fs::path part = entry.path().filename();
    const std::optional<fs::path> real = entry.is_symlink() ? locate(folder / part) : entry.path();
    const bool is_followed = real && std::ranges::count(open_folders, *real) == 0;
    entries[name / part] = is_followed ? *real : entry.path();
    if (!is_followed || !fs::is_directory(*real)) continue;
    open_folders.push_back(*real);
    add_entries(folder / part, name / part, open_folders, entries);
    open_folders.pop_back();
  }
}

std::map<std::string, fs::path> HostFiles::list(const fs::path& folder) const {
  std::map<std::string, fs::path> entries;
  if (const std::optional<fs::path> real = locate(folder); real && fs::is_directory(*real)) {
    std::vector open_folders{*real};
    add_entries(folder, "", open_folders, entries);
  }
  return entries;
}

}  // namespace clary::platform
