#include "platform/objects/multipart_uploads.h"

#include <algorithm>

#include "platform/service_error.h"

namespace clary::platform {
namespace {

constexpr int64_t min_part_bytes = 5 << 20;

[[noreturn]] void throw_no_such_upload(const std::string& id) {
  throw ServiceError(404, "NoSuchUpload",
                     "the upload {} does not exist; it may have been completed or aborted", id);
}

std::vector<Part> match_parts(const std::vector<Part>& chosen, const std::vector<Part>& stored) {
  if (chosen.empty()) throw ServiceError(400, "MalformedXML", "an upload needs at least one part");
  if (std::ranges::adjacent_find(chosen, std::greater_equal(), &Part::number) != chosen.end()) {
    throw ServiceError(400, "InvalidPartOrder", "the parts must be listed in ascending order");
  }
  std::vector<Part> matched;
  for (const Part& wanted : chosen) {
    const auto part = std::ranges::lower_bound(stored, wanted.number, {}, &Part::number);
    if (part == stored.end() || part->number != wanted.number || part->etag != wanted.etag ||
        (!wanted.checksum.empty() && part->checksum != wanted.checksum)) {
      throw ServiceError(400, "InvalidPart", "no part {} with that ETag and checksum was uploaded",
                         wanted.number);
    }
    if (part->size < min_part_bytes && &wanted != &chosen.back()) {
      throw ServiceError(400, "EntityTooSmall", "part {} has {} bytes, and only the last may have under {}",
                         part->number, part->size, min_part_bytes);
    }
    matched.push_back(*part);
  }
  return matched;
}

ObjectInfo joined_info(const std::vector<Part>& parts) {
  Hash digests(HashKind::md5);
  int64_t size = 0;
  for (const Part& part : parts) {
    digests.update(from_hex(part.etag));
    size += part.size;
  }
  return {.size = size, .etag = fmt::format("{}-{}", to_hex(digests.finish()), parts.size())};
}

}  // namespace

Upload MultipartUploads::create(const Location& target, Attributes attributes) {
  require_valid_key(target.key);
  const Blobs::Pin folder = store_.blobs_.create_folder();
  Upload upload{target, folder.name(), now_in_milliseconds(), std::move(attributes)};
  Transaction transaction(database_);
  store_.require_bucket(target.bucket);
  database_.execute("INSERT INTO uploads VALUES (?1, ?2, ?3, ?4, ?5)", upload.id, target.bucket, target.key,
                    upload.created, encode_attributes(upload.attributes));
  transaction.commit();
  return upload;
}

Upload MultipartUploads::get(const Location& target, const std::string& id) {
  store_.require_bucket(target.bucket);
  Rows rows =
      database_.query("SELECT created, attributes FROM uploads WHERE id = ?1 AND bucket = ?2 AND key = ?3",
                      id, target.bucket, target.key);
  if (!rows.next()) throw_no_such_upload(id);
  return {target, id, rows.integer(0), decode_attributes(rows.text(1))};
}

std::vector<Upload> MultipartUploads::list(const Location& prefix, const std::string& after_key,
                                           const std::string& after_id, int limit) {
  store_.require_bucket(prefix.bucket);
  std::vector<Upload> uploads;
  Rows rows = database_.query(
      "SELECT key, id, created FROM uploads WHERE bucket = ?1 AND key >= ?2 AND key < ?3 AND (key, id) > "
      "(?4, ?5) "
      "ORDER BY key, id LIMIT ?6",
      prefix.bucket, prefix.key, prefix.key + '\xff', after_key, after_id.empty() ? "\xff" : after_id, limit);
  while (rows.next()) {
    uploads.push_back(
        {{prefix.bucket, std::string(rows.text(0))}, std::string(rows.text(1)), rows.integer(2)});
  }
  return uploads;
}

BlobWriter MultipartUploads::begin_part(const Upload& upload) { return BlobWriter(store_.blobs_, upload.id); }

Part MultipartUploads::finish_part(const Upload& upload, int number, BlobWriter& data, std::string checksum) {
  // An abort takes the folder away, and the client should hear of that rather than of a missing folder.
  get(upload.target, upload.id);
  data.sync();
  Part part{number, data.size(), to_hex(data.md5()), std::move(checksum), now_in_milliseconds()};
  Transaction transaction(database_);
  get(upload.target, upload.id);
  std::string replaced;
  if (Rows rows =
          database_.query("SELECT blob FROM parts WHERE upload = ?1 AND number = ?2", upload.id, number);
      rows.next()) {
    replaced = rows.text(0);
  }
  database_.execute("REPLACE INTO parts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", upload.id, number, part.size,
                    part.etag, part.checksum, part.modified, data.name());
  transaction.commit();
  store_.blobs_.release(replaced);
  return part;
}

std::vector<Part> MultipartUploads::parts(const Upload& upload, int after, int limit) {
  std::vector<Part> found;
  Rows rows = database_.query(
      "SELECT number, size, etag, checksum, modified FROM parts WHERE upload = ?1 AND number > ?2 "
      "ORDER BY number LIMIT ?3",
      upload.id, after, limit);
  while (rows.next()) {
    found.push_back({static_cast<int>(rows.integer(0)), rows.integer(1), std::string(rows.text(2)),
                     std::string(rows.text(3)), rows.integer(4)});
  }
  return found;
}

ObjectInfo MultipartUploads::complete(const Upload& upload, const std::vector<Part>& chosen,
                                      const std::function<Attributes(const std::vector<Part>&)>& describe,
                                      const Precondition& precondition) {
  Transaction transaction(database_);
  close(upload);
  const std::vector<Part> stored = parts(upload);
  const std::vector<Part> kept = match_parts(chosen, stored);
  for (const Part& part : stored) {
    if (std::ranges::binary_search(kept, part.number, {}, &Part::number)) continue;
    database_.execute("DELETE FROM parts WHERE upload = ?1 AND number = ?2", upload.id, part.number);
  }
  ObjectInfo info =
      store_.commit(transaction, upload.target, {joined_info(kept), describe(kept), upload.id}, precondition);
  store_.blobs_.collect_garbage(upload.id);
  return info;
}

void MultipartUploads::abort(const Upload& upload) {
  Transaction transaction(database_);
  close(upload);
  store_.forget_parts_unless_shared(upload.id);
  transaction.commit();
  store_.blobs_.release(upload.id);
}

void MultipartUploads::close(const Upload& upload) {
  if (database_.execute("DELETE FROM uploads WHERE id = ?1", upload.id) == 0) throw_no_such_upload(upload.id);
}

}  // namespace clary::platform
