#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "platform/database.h"

namespace clary::platform {

struct Location {
  std::string bucket;
  std::string key;

  // From s3://bucket/key; an InputError otherwise.
  static Location parse(std::string_view uri);
  std::string uri() const;
};

struct ObjectInfo {
  std::string key;
  int64_t size = 0;
  std::string etag;
  Milliseconds modified = 0;
};

// Buckets and objects. A write returns only once it is on disk, and is whole or absent after a
// crash. Thread-safe, and several processes may use one store at once. Refusals are ServiceErrors
// with S3's codes.
class ObjectStore {
 public:
  using Sink = std::function<void(std::string_view bytes)>;

  ObjectStore(Database& database, fs::path folder);

  bool has_bucket(const std::string& bucket);

  // Up to `limit` objects whose keys start with `prefix.key` and sort after `after`, in order.
  std::vector<ObjectInfo> list(const Location& prefix, const std::string& after, int limit);

  // Both work in constant memory. What their callbacks throw passes through, and changes nothing.
  void read(const Location& object, const Sink& sink);
  void write(const Location& object, const std::function<void(const Sink&)>& produce);

  // Frees the disk. A missing key is no error.
  void remove(const Location& object);

  // Deletes what crashed writers left behind. Safe while other processes write.
  void collect_garbage();

 private:
  Database& database_;
  fs::path folder_;
};

}  // namespace clary::platform
