#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace clary {

namespace fs = std::filesystem;

// A missing or unreadable file is an InputError that names it.
std::string read_file(const fs::path& path);

// A read-only view of a whole file, paged in on demand.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

// A file that appears at its path whole and on disk, or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes);
  void commit();

 private:
  fs::path path_;
  fs::path partial_path_;
  int descriptor_;
};

void write_file(const fs::path& path, std::string_view bytes);

// As write_file, but needs no free space when the file is already right.
void update_file(const fs::path& path, std::string_view bytes);

// For a file that is worthless after a crash: neither atomic nor synced.
void write_scratch_file(const fs::path& path, std::string_view bytes);

// Removes what it can, read-only folders included, and follows no link.
void remove_tree(const fs::path& path);

// Makes the folder's renames and removals durable.
void sync_directory(const fs::path& directory);

// A writable folder that no other process holds. It is made if need be, and then removed again if it
// is left empty. A failure is an InputError.
class HeldFolder {
 public:
  explicit HeldFolder(fs::path path);
  ~HeldFolder();
  HeldFolder(const HeldFolder&) = delete;
  HeldFolder& operator=(const HeldFolder&) = delete;

 private:
  fs::path path_;
  bool created_ = false;
  int lock_ = -1;
};

// A fresh private folder under TMPDIR, removed with its contents on destruction.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  ~TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace clary
