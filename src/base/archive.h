#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "base/files.h"

namespace clary {

struct ArchiveLimits {
  int64_t max_bytes = int64_t{32} << 30;  // Unpacked, all members together.
  int max_members = 10000;
};

// Unpacks a .tar.gz or .tar into an empty folder. Only files, folders and links to files inside
// the archive are accepted; of owners and permissions, only whether a file is executable is restored. A
// damaged, unsafe or oversized archive is an InputError, a failed write an Error; the caller removes what was
// written.
void extract_archive(const fs::path& archive, const fs::path& folder, const ArchiveLimits& limits = {});

// The same for a .zip.
void extract_zip(const fs::path& archive, const fs::path& folder, const ArchiveLimits& limits = {});

// What a folder holds, if that is one thing. Hidden files do not count: macOS adds ._name and .DS_Store
// to what it packs.
std::optional<fs::path> only_entry(const fs::path& folder);

// Streams a .tar.gz of the files and folders, each under its name. Links are stored as links.
void pack_archive(const std::map<std::string, fs::path>& members,
                  const std::function<void(std::string_view)>& sink);

}  // namespace clary
