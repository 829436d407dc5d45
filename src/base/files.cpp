#include "base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <utility>

#include "base/error.h"

namespace clary {
namespace {

class ReadDescriptor {
 public:
  explicit ReadDescriptor(const fs::path& path) : value_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (value_ < 0) throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
  }
  ~ReadDescriptor() { close(value_); }
  ReadDescriptor(const ReadDescriptor&) = delete;
  ReadDescriptor& operator=(const ReadDescriptor&) = delete;

  int get() const { return value_; }

 private:
  int value_;
};

[[noreturn]] void throw_write_error(const fs::path& path) {
  throw Error("cannot write {}: {}", path.string(), std::strerror(errno));
}

fs::path partial_path_for(const fs::path& path) {
  static std::atomic<int> serial;
  return path.parent_path() / fmt::format(".{}.{}-{}.partial", path.filename().string(), getpid(), serial++);
}

}  // namespace

std::string read_file(const fs::path& path) {
  const ReadDescriptor file(path);
  std::string contents;
  std::array<char, 1 << 16> block;
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) {
    if (count < 0) throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
    contents.append(block.data(), count);
  }
  return contents;
}

MappedFile::MappedFile(const fs::path& path) {
  const ReadDescriptor file(path);
  if (!fs::is_regular_file(path)) throw InputError("cannot read {}: it is not a regular file", path.string());
  const size_t size = fs::file_size(path);
  if (size == 0) return;
  const void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) throw Error("cannot map {}: {}", path.string(), std::strerror(errno));
  bytes_ = {static_cast<const char*>(address), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)),
      partial_path_(partial_path_for(path_)),
      descriptor_(open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) throw_write_error(path_);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  unlink(partial_path_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) throw_write_error(path_);
    bytes.remove_prefix(count);
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(partial_path_.c_str(), path_.c_str()) != 0) throw_write_error(path_);
  sync_directory(fs::absolute(path_).parent_path());
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void update_file(const fs::path& path, std::string_view bytes) {
  if (!fs::exists(path) || read_file(path) != bytes) write_file(path, bytes);
}

void write_scratch_file(const fs::path& path, std::string_view bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes).flush()) throw_write_error(path);
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error || !fs::is_directory(fs::symlink_status(path, error))) return;
  fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, error);
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) remove_tree(entry);
  fs::remove(path, error);
}

void sync_directory(const fs::path& directory) {
  if (fsync(ReadDescriptor(directory).get()) != 0) throw_write_error(directory);
}

HeldFolder::HeldFolder(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  created_ = fs::create_directories(path_, error);
  if (error || access(path_.c_str(), W_OK) != 0) {
    throw InputError("cannot write to the folder {}: {}", path_.string(),
                     error ? error.message() : std::strerror(errno));
  }
  lock_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    throw InputError("another clary command is writing to {}", path_.string());
  }
}

HeldFolder::~HeldFolder() {
  if (created_) rmdir(path_.c_str());
  close(lock_);
}

TemporaryDirectory::TemporaryDirectory() {
  std::string name = fs::temp_directory_path() / "clary-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw_write_error(name);
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace clary
