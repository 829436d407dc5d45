#pragma once

#include <optional>
#include <string>

#include "base/hash.h"
#include "base/process.h"
#include "platform/database.h"

namespace clary::platform {

// The files that hold objects' bytes, and the folders that hold multipart uploads' parts. Names are
// random, and a file never changes once a row names it. One rule frees the disk: a blob may go when
// no row names it and nobody holds a Pin on it.
class Blobs {
 public:
  // A shared file lock, so other processes see it and a crash drops it. Releases the blob at its end.
  class Pin {
   public:
    Pin(Pin&&) = default;
    ~Pin();

    const std::string& name() const { return name_; }

   private:
    friend class Blobs;
    Pin(Blobs& blobs, std::string name, Descriptor lock)
        : blobs_(blobs), name_(std::move(name)), lock_(std::move(lock)) {}

    Blobs& blobs_;
    std::string name_;
    Descriptor lock_;
  };

  Blobs(Database& database, fs::path folder);

  fs::path path(const std::string& name) const { return folder_ / name; }

  // Nothing if the blob has gone.
  std::optional<Pin> pin(const std::string& name);

  // Empty, and not yet durable. `parent` is a folder blob, or empty.
  Pin create_file(const std::string& parent);
  // Durable.
  Pin create_folder();

  // Deletes the blob if it may go. Call it outside transactions. What fails is left to collect_garbage.
  void release(const std::string& name) noexcept;
  // Releases everything in a folder blob, or in the whole store.
  void collect_garbage(const std::string& parent = "");

 private:
  Pin create(const std::string& parent, bool is_folder);
  bool is_needed(const std::string& name);

  Database& database_;
  fs::path folder_;
};

// Fills a new blob, which is deleted with the writer unless a row has come to name it. A full disk
// is a ServiceError with status 507.
class BlobWriter {
 public:
  explicit BlobWriter(Blobs& blobs, const std::string& parent = "");

  void write(std::string_view bytes);
  // Returns once the file and its folder are on disk.
  void sync();

  const std::string& name() const { return pin_.name(); }
  int64_t size() const { return size_; }
  // Raw bytes. Nothing more may be written.
  const std::string& md5();

 private:
  Blobs::Pin pin_;
  fs::path path_;
  Descriptor file_;
  int64_t size_ = 0;
  int64_t flushed_ = 0;
  Hash hash_{HashKind::md5};
  std::string md5_;
};

}  // namespace clary::platform
