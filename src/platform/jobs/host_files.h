#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace clary::platform {

// One host's scratch space, read from outside its sandbox. A link is followed as the job would have
// seen it, and only while it stays within that space.
class HostFiles {
 public:
  // `folders` maps paths in the sandbox to their real places.
  explicit HostFiles(std::map<fs::path, fs::path> folders) : folders_(std::move(folders)) {}

  // Where a path of the sandbox really is, if it exists within the space.
  std::optional<fs::path> locate(const fs::path& path) const;

  // All under a folder of the sandbox, by relative name. A link that cannot be followed stands for itself.
  std::map<std::string, fs::path> list(const fs::path& folder) const;

 private:
  // The same path with no links in it, still as the sandbox names it.
  std::optional<fs::path> resolve(const fs::path& path, int links_left) const;
  std::optional<fs::path> outside_name(const fs::path& path) const;
  void add_entries(const fs::path& folder, const fs::path& name, std::vector<fs::path>& open_folders,
                   std::map<std::string, fs::path>& entries) const;

  std::map<fs::path, fs::path> folders_;
};

}  // namespace clary::platform
