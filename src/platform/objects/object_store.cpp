#include "platform/objects/object_store.h"

#include <algorithm>

#include "platform/service_error.h"

namespace clary::platform {
namespace {

// No UTF-8 text holds this byte, so a prefix followed by it sorts after every key with that prefix.
constexpr char beyond_any_key = '\xff';

ObjectInfo info_from(const Rows& rows) {
  return {.key = std::string(rows.text(0)),
          .size = rows.integer(1),
          .etag = std::string(rows.text(2)),
          .modified = rows.integer(3)};
}

[[noreturn]] void throw_no_such_key(const Location& object) {
  throw ServiceError(404, "NoSuchKey", "{} does not exist", object.uri());
}

void check(const Precondition& precondition, const Location& target, const std::optional<Object>& current) {
  if (precondition.absent && current) {
    throw ServiceError(412, "PreconditionFailed", "{} exists already", target.uri());
  }
  if (precondition.etag.empty()) return;
  if (!current) throw_no_such_key(target);
  if (current->info.etag != precondition.etag) {
    throw ServiceError(412, "PreconditionFailed", "{} has another ETag", target.uri());
  }
}

}  // namespace

ObjectStore::ObjectStore(Database& database, fs::path folder)
    : database_(database), blobs_(database, std::move(folder)) {}

bool ObjectStore::create_bucket(const std::string& bucket) {
  require_valid_bucket_name(bucket);
  return database_.execute("INSERT OR IGNORE INTO buckets VALUES (?1, ?2)", bucket, now_in_milliseconds()) >
         0;
}

bool ObjectStore::has_bucket(const std::string& bucket) {
  return database_.query("SELECT 1 FROM buckets WHERE name = ?1", bucket).next();
}

void ObjectStore::require_bucket(const std::string& bucket) {
  if (!has_bucket(bucket)) throw ServiceError(404, "NoSuchBucket", "the bucket {} does not exist", bucket);
}

std::vector<Bucket> ObjectStore::buckets() {
  std::vector<Bucket> found;
  for (Rows rows = database_.query("SELECT name, created FROM buckets ORDER BY name"); rows.next();) {
    found.push_back({.name = std::string(rows.text(0)), .created = rows.integer(1)});
  }
  return found;
}

void ObjectStore::remove_bucket(const std::string& bucket) {
  Transaction transaction(database_);
  if (!list({bucket, ""}, "", 1).empty()) {
    throw ServiceError(409, "BucketNotEmpty", "the bucket {} still holds objects", bucket);
  }
  std::vector<std::string> uploads;
  for (Rows rows = database_.query("DELETE FROM uploads WHERE bucket = ?1 RETURNING id", bucket);
       rows.next();) {
    uploads.emplace_back(rows.text(0));
  }
  for (const std::string& upload : uploads) forget_parts_unless_shared(upload);
  database_.execute("DELETE FROM buckets WHERE name = ?1", bucket);
  transaction.commit();
  for (const std::string& upload : uploads) blobs_.release(upload);
}

std::vector<ObjectInfo> ObjectStore::list(const Location& prefix, const std::string& after, int limit) {
  return list(prefix, "", after, limit).objects;
}

Listing ObjectStore::list(const Location& prefix, const std::string& delimiter, const std::string& after,
                          int limit) {
  require_bucket(prefix.bucket);
  Listing listing;
  std::string last;
  // Each common prefix ends a query, and the next one seeks past the keys that it stands for.
  for (std::string from = std::max(prefix.key, after), resume;; from = std::exchange(resume, "")) {
    Rows rows = database_.query(
        "SELECT key, size, etag, modified FROM objects WHERE bucket = ?1 AND key >= ?2 AND key < ?3 "
        "ORDER BY key",
        prefix.bucket, from, prefix.key + beyond_any_key);
    while (resume.empty() && rows.next()) {
      std::string_view entry = rows.text(0);
      const size_t cut = delimiter.empty() ? std::string::npos : entry.find(delimiter, prefix.key.size());
      if (cut != std::string::npos) {
        entry = entry.substr(0, cut + delimiter.size());
        resume = std::string(entry) + beyond_any_key;
      }
      if (entry <= after) continue;
      if (std::ssize(listing.objects) + std::ssize(listing.common_prefixes) >= limit) {
        listing.next = last;
        return listing;
      }
      last = entry;
      if (resume.empty()) {
        listing.objects.push_back(info_from(rows));
      } else {
        listing.common_prefixes.push_back(last);
      }
    }
    if (resume.empty()) return listing;
  }
}

std::optional<Object> ObjectStore::find(const Location& object) {
  Rows rows = database_.query(
      "SELECT key, size, etag, modified, attributes, blob FROM objects WHERE bucket = ?1 AND key = ?2",
      object.bucket, object.key);
  if (!rows.next()) return std::nullopt;
  return Object{info_from(rows), decode_attributes(rows.text(4)), std::string(rows.text(5))};
}

ObjectReader ObjectStore::open(const Location& object) {
  // The object may be replaced between the look-up and the pin.
  for (std::string missing;;) {
    std::optional<Object> found = find(object);
    if (!found) {
      require_bucket(object.bucket);
      throw_no_such_key(object);
    }
    if (found->blob == missing) throw Error("the data of {} is missing from the disk", object.uri());
    missing = found->blob;
    std::optional<Blobs::Pin> pin = blobs_.pin(found->blob);
    if (!pin) continue;
    std::vector<ObjectReader::Piece> pieces;
    if (const fs::path path = blobs_.path(found->blob); !fs::is_directory(path)) {
      pieces.push_back({path, found->info.size});
    }
    for (Rows rows = database_.query(
             "SELECT blob, sum(size) OVER (ORDER BY number) FROM parts WHERE upload = ?1 ORDER BY number",
             found->blob);
         rows.next();) {
      pieces.push_back({blobs_.path(std::string(rows.text(0))), rows.integer(1)});
    }
    if (!pieces.empty()) return {std::move(*found), std::move(*pin), std::move(pieces)};
  }
}

void ObjectStore::read(const Location& object, const Sink& sink) {
  ObjectReader reader = open(object);
  reader.read(0, reader.object().info.size, sink);
}

void ObjectStore::write(const Location& object, const std::function<void(const Sink&)>& produce) {
  BlobWriter data = begin_write(object);
  produce([&](std::string_view bytes) { data.write(bytes); });
  finish_write(object, data, {});
}

BlobWriter ObjectStore::begin_write(const Location& object) {
  require_valid_key(object.key);
  require_bucket(object.bucket);
  return BlobWriter(blobs_);
}

ObjectInfo ObjectStore::finish_write(const Location& object, BlobWriter& data, Attributes attributes,
                                     const Precondition& precondition) {
  data.sync();
  Transaction transaction(database_);
  return commit(transaction, object,
                {{.size = data.size(), .etag = to_hex(data.md5())}, std::move(attributes), data.name()},
                precondition);
}

ObjectInfo ObjectStore::copy(Object source, const Location& target, const Precondition& precondition) {
  require_valid_key(target.key);
  Transaction transaction(database_);
  if (!database_.query("SELECT 1 FROM objects WHERE blob = ?1", source.blob).next()) {
    throw ServiceError(409, "OperationAborted", "{} changed during the copy; try again", source.info.key);
  }
  return commit(transaction, target, std::move(source), precondition);
}

ObjectInfo ObjectStore::commit(Transaction& transaction, const Location& target, Object object,
                               const Precondition& precondition) {
  require_bucket(target.bucket);
  const std::optional<Object> replaced = find(target);
  check(precondition, target, replaced);
  object.info.key = target.key;
  object.info.modified = now_in_milliseconds();
  database_.execute("REPLACE INTO objects VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", target.bucket, target.key,
                    object.info.size, object.info.etag, object.info.modified, object.blob,
                    encode_attributes(object.attributes));
  if (replaced) forget_parts_unless_shared(replaced->blob);
  transaction.commit();
  if (replaced) blobs_.release(replaced->blob);
  return object.info;
}

void ObjectStore::forget_parts_unless_shared(const std::string& blob) {
  database_.execute(
      "DELETE FROM parts WHERE upload = ?1 AND NOT EXISTS (SELECT 1 FROM objects WHERE blob = ?1)", blob);
}

void ObjectStore::remove(const Location& object) { remove(object.bucket, {object.key}); }

void ObjectStore::remove(const std::string& bucket, const std::vector<std::string>& keys) {
  Transaction transaction(database_);
  require_bucket(bucket);
  std::vector<std::string> blobs;
  for (const std::string& key : keys) {
    Rows rows =
        database_.query("DELETE FROM objects WHERE bucket = ?1 AND key = ?2 RETURNING blob", bucket, key);
    while (rows.next()) blobs.emplace_back(rows.text(0));
  }
  for (const std::string& blob : blobs) forget_parts_unless_shared(blob);
  transaction.commit();
  for (const std::string& blob : blobs) blobs_.release(blob);
}

void ObjectStore::collect_garbage() { blobs_.collect_garbage(); }

}  // namespace clary::platform
