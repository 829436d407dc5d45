#include "api/object_body.h"
#include "api/s3/object_headers.h"
#include "api/s3/operations.h"
#include "base/unicode.h"

namespace clary::api::s3 {
namespace {

constexpr size_t max_keys_per_delete = 1000;

Checksum stored_checksum(const platform::Attributes& attributes) {
  return checksum_in({attributes.begin(), attributes.end()});
}

std::optional<ByteRange> wanted_range(const Request& request, const platform::ObjectInfo& object) {
  const std::string version = request.header("if-range");
  const bool is_current = version.empty() || unquote_etag(version) == object.etag ||
                          version == format_time(object.modified, http_time_format);
  return is_current ? parse_range(request.header("range"), object.size) : std::nullopt;
}

platform::Attributes served_attributes(const Request& request, platform::Attributes attributes,
                                       bool is_whole) {
  // A client would hold a range to the whole object's checksum.
  if (!is_whole || request.header("x-amz-checksum-mode") != "ENABLED") set_checksum(attributes, {});
  attributes.try_emplace("content-type", "binary/octet-stream");
  constexpr std::string_view override_prefix = "response-";
  for (const auto& [name, value] : request.query) {
    if (name.starts_with(override_prefix)) attributes[name.substr(override_prefix.size())] = value;
  }
  return attributes;
}

}  // namespace

void begin_put_object(Request& request) {
  // Bad headers are refused before the body is sent.
  attributes_of(request);
  write_precondition(request);
  request.data.emplace(request.store.begin_write(request.location));
}

net::Response put_object(Request& request) {
  platform::Attributes attributes = attributes_of(request);
  set_checksum(attributes, request.checksum);
  const platform::ObjectInfo object =
      request.store.finish_write(request.location, *request.data, attributes, write_precondition(request));
  net::Response response{.headers = {{"ETag", quote_etag(object.etag)}}};
  if (request.checksum.algorithm != nullptr) {
    response.headers.emplace_back(request.checksum.algorithm->header, request.checksum.value);
    response.headers.emplace_back(checksum_type_header, attributes[checksum_type_header]);
  }
  return response;
}

net::Response get_object(Request& request) {
  const auto reader = std::make_shared<platform::ObjectReader>(request.store.open(request.location));
  const platform::ObjectInfo& object = reader->object().info;
  net::Response response{.headers = {{"ETag", quote_etag(object.etag)},
                                     {"Last-Modified", format_time(object.modified, http_time_format)},
                                     {"Accept-Ranges", "bytes"}}};
  if (!is_wanted(request, object)) {
    response.status = 304;
    return response;
  }
  const std::optional<ByteRange> range = wanted_range(request, object);
  if (range) {
    response.status = 206;
    response.headers.emplace_back("Content-Range", fmt::format("bytes {}-{}/{}", range->start,
                                                               range->start + range->size - 1, object.size));
  }
  for (const auto& attribute : served_attributes(request, reader->object().attributes, !range)) {
    response.headers.emplace_back(attribute);
  }
  response.file_body =
      range ? object_body(reader, range->start, range->size) : object_body(reader, 0, object.size);
  return response;
}

// Tags are refused when an object is written, so none has any.
net::Response get_object_tagging(Request& request) {
  request.store.open(request.location);
  return xml_response("Tagging", json::object{{"TagSet", json::object()}});
}

net::Response copy_object(Request& request) {
  platform::ObjectReader source = open_copy_source(request);
  platform::Object object = source.object();
  Checksum checksum = stored_checksum(object.attributes);
  const ChecksumAlgorithm* algorithm = checksum_algorithm(request.header(checksum_algorithm_header));
  if (algorithm != nullptr) {
    Hash hash(algorithm->kind);
    source.read(0, object.info.size, [&](std::string_view bytes) { hash.update(bytes); });
    checksum = finish_checksum(*algorithm, hash);
  }
  if (request.header("x-amz-metadata-directive") == "REPLACE") {
    object.attributes = attributes_of(request);
  } else if (copy_source(request).uri() == request.location.uri() && algorithm == nullptr &&
             !request.headers.contains("x-amz-server-side-encryption")) {
    throw ServiceError(400, "InvalidRequest", "a copy of an object onto itself must replace its metadata");
  }
  set_checksum(object.attributes, checksum);
  const platform::ObjectInfo copy = request.store.copy(object, request.location, write_precondition(request));
  json::object result{{"ETag", quote_etag(copy.etag)}, {"LastModified", xml_time(copy.modified)}};
  if (checksum.algorithm != nullptr) result[checksum.algorithm->element] = checksum.value;
  return xml_response("CopyObjectResult", result);
}

net::Response delete_object(Request& request) {
  if (request.headers.contains("if-match")) throw_not_implemented("If-Match on a delete");
  request.store.remove(request.location);
  return {.status = 204};
}

net::Response delete_objects(Request& request) {
  const json::object list = parse_xml(request.body, "Delete");
  std::vector<std::string> keys;
  json::array deleted;
  for (const json::object& object : xml_children(list, "Object")) {
    require_only(object, {"Key", "VersionId"});
    if (object.contains("VersionId") && xml_text(object, "VersionId") != "null")
      throw_not_implemented("deleting a VersionId");
    keys.push_back(xml_text(object, "Key"));
    deleted.push_back(json::object{{"Key", to_valid_utf8(keys.back())}});
  }
  if (keys.empty() || keys.size() > max_keys_per_delete) {
    throw ServiceError(400, "MalformedXML", "one request deletes 1 to {} objects", max_keys_per_delete);
  }
  if (xml_text(list, "Quiet") == "true") deleted.clear();
  request.store.remove(request.location.bucket, keys);
  return xml_response("DeleteResult", json::object{{"Deleted", std::move(deleted)}});
}

}  // namespace clary::api::s3
