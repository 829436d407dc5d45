#pragma once

#include <cstdint>
#include <functional>
#include <span>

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

// Streams the folders' contents, merged, as a .tar.gz. Where names clash the first folder wins.
// Links are stored as links, never followed.
void pack_archive(std::span<const fs::path> folders, const std::function<void(std::string_view)>& sink);

}  // namespace clary
