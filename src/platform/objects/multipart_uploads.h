#pragma once

#include "platform/objects/object_store.h"

namespace clary::platform {

inline constexpr int max_parts = 10000;

struct Upload {
  Location target;
  std::string id;
  Milliseconds created = 0;
  Attributes attributes;
};

struct Part {
  int number = 0;
  int64_t size = 0;
  std::string etag;
  std::string checksum;
  Milliseconds modified = 0;
};

// A store's unfinished objects, with the store's guarantees.
class MultipartUploads {
 public:
  explicit MultipartUploads(ObjectStore& store) : store_(store), database_(store.database_) {}

  Upload create(const Location& target, Attributes attributes);
  Upload get(const Location& target, const std::string& id);
  // In order of key and id, from after that pair. An empty `after_id` passes all of that key's.
  std::vector<Upload> list(const Location& prefix, const std::string& after_key, const std::string& after_id,
                           int limit);

  BlobWriter begin_part(const Upload& upload);
  Part finish_part(const Upload& upload, int number, BlobWriter& data, std::string checksum);
  std::vector<Part> parts(const Upload& upload, int after = 0, int limit = max_parts);

  // Makes an object of the chosen parts where they lie, and drops the rest. `chosen` needs numbers
  // and ETags; checksums are compared if given. `describe` sees the parts as stored, and may refuse.
  ObjectInfo complete(const Upload& upload, const std::vector<Part>& chosen,
                      const std::function<Attributes(const std::vector<Part>&)>& describe,
                      const Precondition& precondition = {});
  void abort(const Upload& upload);

 private:
  // Within a transaction.
  void close(const Upload& upload);

  ObjectStore& store_;
  Database& database_;
};

}  // namespace clary::platform
