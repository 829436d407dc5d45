#include "platform/jobs/mirror.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/error.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;

constexpr auto settling_time = 250ms;
// Event files only grow, so any beginning of one is worth having.
constexpr double growing_file_seconds = 5;
// A file that never settles is a log, not the next checkpoint.
constexpr double longest_write_seconds = 60;

// Thrown through the store, which then keeps what it had.
struct FileChanged {};

}  // namespace

Mirror::Mirror(ObjectStore& objects, HostFiles files, MirroredFolder folder)
    : objects_(objects), files_(std::move(files)), folder_(std::move(folder)) {
  if (folder_.is_checkpoints) stored_ = scan();
}

std::map<std::string, Mirror::File> Mirror::scan() const {
  std::map<std::string, File> files;
  for (const auto& [name, path] : files_.list(folder_.local_path)) {
    if (folder_.skips_hidden && fs::path(name).filename().string().starts_with('.')) continue;
    if (fs::is_regular_file(fs::symlink_status(path)))
      files[name] = {path, fs::file_size(path), fs::last_write_time(path)};
  }
  return files;
}

bool Mirror::copy(const std::string& name, const File& file, bool job_is_running,
                  fs::file_time_type scanned) {
  const bool takes_any_state =
      !job_is_running || (!folder_.is_checkpoints && behind_[name].seconds() > growing_file_seconds);
  // By the time of the scan, so that no file is stored before one written earlier: an index before its
  // tensors.
  if (!takes_any_state && file.modified > scanned - settling_time &&
      file.modified < fs::file_time_type::clock::now() + settling_time)
    return false;
  try {
    objects_.write(location_of(name), [&](const ObjectStore::Sink& sink) {
      std::ifstream stream(file.path, std::ios::binary);
      std::string block(std::min<uintmax_t>(file.size, 1 << 20), '\0');
      for (uintmax_t left = file.size; left > 0 && stream.read(block.data(), std::min(left, block.size()));
           left -= stream.gcount()) {
        sink({block.data(), static_cast<size_t>(stream.gcount())});
      }
      if (!stream && !job_is_running) throw Error("{}", std::strerror(errno));
      std::error_code ignored;
      if (!stream || (!takes_any_state && file != File{file.path, fs::file_size(file.path, ignored),
                                                       fs::last_write_time(file.path, ignored)}))
        throw FileChanged();
    });
  } catch (const FileChanged&) {
    return false;
  }
  stored_[name] = file;
  written_.insert(name);
  return true;
}

void Mirror::upload(bool job_is_running, std::span<const Mirror> others) {
  const fs::file_time_type scanned = fs::file_time_type::clock::now();
  std::map<std::string, File> present;
  try {
    present = scan();
  } catch (const fs::filesystem_error&) {
    // The job removed something during the scan.
    if (job_is_running) return;
    throw;
  }
  std::erase_if(behind_, [&](const auto& entry) { return !present.contains(entry.first); });
  std::string failure;
  for (const auto& [name, file] : present) {
    if (stored_.contains(name) && stored_[name] == file) continue;
    behind_.try_emplace(name);
    try {
      if (copy(name, file, job_is_running, scanned)) behind_.erase(name);
    } catch (const Error& error) {
      if (failure.empty())
        failure = fmt::format("cannot copy {} to {}: {}", (folder_.local_path / name).string(),
                              folder_.destination.uri(), error.what());
    }
  }
  if (!failure.empty()) throw Error("{}", failure);

  // An old checkpoint goes only when the one that replaces it is stored.
  if (!folder_.is_checkpoints || std::ranges::any_of(behind_, [](const auto& entry) {
        return entry.second.seconds() < longest_write_seconds;
      }))
    return;
  std::erase_if(stored_, [&](const auto& entry) {
    const std::string& name = entry.first;
    if (present.contains(name)) return false;
    written_.erase(name);
    if (std::ranges::none_of(others, [&](const Mirror& other) {
          return other.folder_.is_checkpoints && other.written_.contains(name);
        }))
      objects_.remove(location_of(name));
    return true;
  });
}

}  // namespace clary::platform
