#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "platform/objects/object_reader.h"

namespace clary::platform {

struct Bucket {
  std::string name;
  Milliseconds created = 0;
};

struct Listing {
  std::vector<ObjectInfo> objects;
  std::vector<std::string> common_prefixes;
  // Where the next page starts after; empty on the last page.
  std::string next;
};

// Buckets and objects. A write returns only once it is on disk, and is whole or absent after a
// crash. Thread-safe, and several processes may use one store at once. Refusals are ServiceErrors
// with S3's codes.
class ObjectStore {
 public:
  using Sink = std::function<void(std::string_view bytes)>;

  ObjectStore(Database& database, fs::path folder);

  // False if it was there already.
  bool create_bucket(const std::string& bucket);
  bool has_bucket(const std::string& bucket);
  void require_bucket(const std::string& bucket);
  std::vector<Bucket> buckets();
  // It must hold no objects. Its unfinished uploads go with it.
  void remove_bucket(const std::string& bucket);

  // Up to `limit` objects whose keys start with `prefix.key` and sort after `after`, in order.
  std::vector<ObjectInfo> list(const Location& prefix, const std::string& after, int limit);
  // Keys that have `delimiter` after the prefix are rolled up into one entry each.
  Listing list(const Location& prefix, const std::string& delimiter, const std::string& after, int limit);

  std::optional<Object> find(const Location& object);
  ObjectReader open(const Location& object);

  // Both work in constant memory. What their callbacks throw passes through, and changes nothing.
  void read(const Location& object, const Sink& sink);
  void write(const Location& object, const std::function<void(const Sink&)>& produce);

  // write() in two steps, for bytes that arrive when they will.
  BlobWriter begin_write(const Location& object);
  ObjectInfo finish_write(const Location& object, BlobWriter& data, Attributes attributes,
                          const Precondition& precondition = {});

  // The copy shares the source's bytes, and takes the attributes that `source` holds.
  ObjectInfo copy(Object source, const Location& target, const Precondition& precondition = {});

  // Frees the disk. A missing key is no error.
  void remove(const Location& object);
  void remove(const std::string& bucket, const std::vector<std::string>& keys);

  // Deletes what crashed writers left behind. Safe while other processes write.
  void collect_garbage();

 private:
  friend class MultipartUploads;

  // Puts the object at `target`, commits, and frees what it replaced.
  ObjectInfo commit(Transaction& transaction, const Location& target, Object object,
                    const Precondition& precondition);
  void forget_parts_unless_shared(const std::string& blob);

  Database& database_;
  Blobs blobs_;
};

}  // namespace clary::platform
