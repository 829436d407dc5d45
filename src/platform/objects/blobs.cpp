#include "platform/objects/blobs.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "base/log.h"
#include "platform/service_error.h"

namespace clary::platform {
namespace {

[[noreturn]] void throw_disk_error() {
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) {
    throw ServiceError(507, "InsufficientStorage", "the disk that holds Clary's objects is full: {}",
                       std::strerror(errno));
  }
  throw Error("the object store's disk failed: {}", std::strerror(errno));
}

}  // namespace

Blobs::Pin::~Pin() {
  if (!lock_) return;
  lock_ = Descriptor();
  blobs_.release(name_);
}

Blobs::Blobs(Database& database, fs::path folder) : database_(database), folder_(std::move(folder)) {
  if (fs::create_directories(folder_)) sync_directory(folder_ / "..");
}

std::optional<Blobs::Pin> Blobs::pin(const std::string& name) {
  Descriptor lock(open(path(name).c_str(), O_RDONLY | O_CLOEXEC));
  if (!lock && errno == ENOENT) return std::nullopt;
  if (!lock || TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_SH)) != 0) throw_disk_error();
  // It may have been deleted between the two calls.
  if (!fs::exists(path(name))) return std::nullopt;
  return Pin(*this, name, std::move(lock));
}

Blobs::Pin Blobs::create_file(const std::string& parent) { return create(parent, false); }

Blobs::Pin Blobs::create_folder() {
  Pin folder = create("", true);
  sync_directory(folder_);
  return folder;
}

Blobs::Pin Blobs::create(const std::string& parent, bool is_folder) {
  // A collector may take a new blob before it is pinned.
  while (true) {
    const std::string name = fs::path(parent) / random_id();
    const bool made = is_folder ? mkdir(path(name).c_str(), 0700) == 0
                                : !!Descriptor(open(path(name).c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!made) throw_disk_error();
    if (std::optional<Pin> pinned = pin(name)) return std::move(*pinned);
  }
}

bool Blobs::is_needed(const std::string& name) {
  const std::string top = name.substr(0, name.find('/'));
  Rows rows = database_.query(
      "SELECT EXISTS (SELECT 1 FROM objects WHERE blob = ?1) OR EXISTS (SELECT 1 FROM uploads WHERE id = ?1),"
      " EXISTS (SELECT 1 FROM parts WHERE blob = ?2)",
      top, name);
  rows.next();
  const bool top_is_named = rows.integer(0) != 0;
  // A deleted object's parts go only with their folder, which a reader may have pinned.
  return name == top ? top_is_named : rows.integer(1) != 0 || !top_is_named;
}

void Blobs::release(const std::string& name) noexcept {
  try {
    if (name.empty() || is_needed(name)) return;
    const Descriptor lock(open(path(name).c_str(), O_RDONLY | O_CLOEXEC));
    // Asked again, as its writer may have committed and left in between.
    if (lock && flock(lock.get(), LOCK_EX | LOCK_NB) == 0 && !is_needed(name)) fs::remove_all(path(name));
  } catch (const std::exception& error) {
    log::warning("cannot free an object's data yet: {}", error.what());
  }
}

void Blobs::collect_garbage(const std::string& parent) {
  std::error_code gone;
  for (fs::directory_iterator entry(path(parent), gone), end; entry != end; entry.increment(gone)) {
    const std::string name = parent / entry->path().filename();
    release(name);
    if (entry->is_directory(gone)) collect_garbage(name);
  }
}

BlobWriter::BlobWriter(Blobs& blobs, const std::string& parent)
    : pin_(blobs.create_file(parent)),
      path_(blobs.path(pin_.name())),
      file_(open(path_.c_str(), O_WRONLY | O_CLOEXEC)) {
  if (!file_) throw_disk_error();
}

void BlobWriter::write(std::string_view bytes) {
  hash_.update(bytes);
  size_ += std::ssize(bytes);
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(file_.get(), bytes.data(), bytes.size()));
    if (count < 0) throw_disk_error();
    bytes.remove_prefix(count);
  }
  // The disk works while the rest arrives, which leaves sync() little to wait for.
  if (constexpr int64_t step = 4 << 20; size_ - flushed_ >= step) {
    sync_file_range(file_.get(), flushed_, size_ - flushed_, SYNC_FILE_RANGE_WRITE);
    flushed_ = size_;
  }
}

void BlobWriter::sync() {
  if (fsync(file_.get()) != 0) throw_disk_error();
  sync_directory(path_.parent_path());
}

const std::string& BlobWriter::md5() {
  if (md5_.empty()) md5_ = hash_.finish();
  return md5_;
}

}  // namespace clary::platform
