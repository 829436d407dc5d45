#include "api/numbers.h"
#include "api/s3/object_headers.h"
#include "api/s3/operations.h"
#include "api/s3/payload.h"

namespace clary::api::s3 {
namespace {

using platform::MultipartUploads;
using platform::Part;
using platform::Upload;

Upload find_upload(const Request& request) {
  return MultipartUploads(request.store).get(request.location, request.parameter("uploadId"));
}

const ChecksumAlgorithm* algorithm_of(const Upload& upload) {
  const auto found = upload.attributes.find(checksum_algorithm_header);
  return found == upload.attributes.end() ? nullptr : checksum_algorithm(found->second);
}

int part_number(const std::string& text) {
  const int64_t number = parse_count(text).value_or(0);
  if (number < 1 || number > platform::max_parts)
    throw InputError("a part's number must be from 1 to {}", platform::max_parts);
  return static_cast<int>(number);
}

std::string checksum_type(const Request& request, const ChecksumAlgorithm& algorithm) {
  const std::string usual = algorithm.kind == HashKind::crc64nvme ? "FULL_OBJECT" : "COMPOSITE";
  const std::string asked = request.header(checksum_type_header);
  const bool has_both = algorithm.kind == HashKind::crc32 || algorithm.kind == HashKind::crc32c;
  if (!asked.empty() && asked != usual && !has_both) {
    throw ServiceError(400, "InvalidRequest", "a {} checksum cannot be of the type {}", algorithm.name,
                       asked);
  }
  return asked.empty() ? usual : asked;
}

Part store_part(Request& request) {
  return MultipartUploads(request.store)
      .finish_part(find_upload(request), part_number(request.parameter("partNumber")), *request.data,
                   request.checksum.value);
}

json::object describe_part(const Part& part, const ChecksumAlgorithm* algorithm) {
  json::object description{{"ETag", quote_etag(part.etag)}, {"LastModified", xml_time(part.modified)}};
  if (algorithm != nullptr) description[algorithm->element] = part.checksum;
  return description;
}

ByteRange copied_range(const Request& request, int64_t source_size) {
  const std::string text = request.header("x-amz-copy-source-range");
  const std::optional<ByteRange> range =
      text.empty() ? ByteRange{0, source_size} : parse_range(text, source_size);
  // Unlike a read, a copy names both ends, and both within the object.
  if (!range ||
      (!text.empty() && text != fmt::format("bytes={}-{}", range->start, range->start + range->size - 1))) {
    throw InputError("{} is not a range within a source of {} bytes", text, source_size);
  }
  if (range->size > max_upload_bytes)
    throw ServiceError(400, "EntityTooLarge", "a part may have {} bytes", max_upload_bytes);
  return *range;
}

std::vector<Part> chosen_parts(const Request& request) {
  std::vector<Part> parts;
  for (const json::object& element :
       xml_children(parse_xml(request.body, "CompleteMultipartUpload"), "Part")) {
    Part part{.number = part_number(xml_text(element, "PartNumber")),
              .etag = unquote_etag(xml_text(element, "ETag"))};
    for (const ChecksumAlgorithm& algorithm : checksum_algorithms)
      part.checksum += xml_text(element, algorithm.element);
    parts.push_back(std::move(part));
  }
  return parts;
}

// The finished object's checksum, once it and the size have been held to what the request says.
Checksum verified_checksum(const Request& request, const Upload& upload, const std::vector<Part>& parts) {
  int64_t size = 0;
  for (const Part& part : parts) size += part.size;
  if (parse_count(request.header("x-amz-mp-object-size")).value_or(size) != size) {
    throw ServiceError(400, "InvalidRequest", "the parts have {} bytes, not the x-amz-mp-object-size given",
                       size);
  }
  const ChecksumAlgorithm* algorithm = algorithm_of(upload);
  const Checksum given = checksum_in(request.headers);
  if (given.algorithm != nullptr && given.algorithm != algorithm) {
    throw ServiceError(400, "InvalidRequest", "the upload was not created with the checksum {}",
                       given.algorithm->name);
  }
  if (algorithm == nullptr) return {};
  Checksum checksum =
      join_checksums(*algorithm, upload.attributes.at(checksum_type_header) == "FULL_OBJECT", parts);
  require_checksum(checksum, given.value);
  return checksum;
}

}  // namespace

net::Response create_multipart_upload(Request& request) {
  platform::Attributes attributes = attributes_of(request);
  net::Headers checksum_headers;
  if (const ChecksumAlgorithm* algorithm = checksum_algorithm(request.header(checksum_algorithm_header))) {
    checksum_headers = {{checksum_algorithm_header, algorithm->name},
                        {checksum_type_header, checksum_type(request, *algorithm)}};
    attributes.insert(checksum_headers.begin(), checksum_headers.end());
  }
  const Upload upload = MultipartUploads(request.store).create(request.location, attributes);
  net::Response response = xml_response(
      "InitiateMultipartUploadResult",
      json::object{{"Bucket", upload.target.bucket}, {"Key", upload.target.key}, {"UploadId", upload.id}});
  response.headers = checksum_headers;
  return response;
}

void begin_upload_part(Request& request) {
  part_number(request.parameter("partNumber"));
  const Upload upload = find_upload(request);
  request.checksum.algorithm = algorithm_of(upload);
  request.data.emplace(MultipartUploads(request.store).begin_part(upload));
}

net::Response upload_part(Request& request) {
  const Part part = store_part(request);
  net::Response response{.headers = {{"ETag", quote_etag(part.etag)}}};
  if (request.checksum.algorithm != nullptr)
    response.headers.emplace_back(request.checksum.algorithm->header, part.checksum);
  return response;
}

net::Response upload_part_copy(Request& request) {
  platform::ObjectReader source = open_copy_source(request);
  const ByteRange range = copied_range(request, source.object().info.size);
  begin_upload_part(request);
  const ChecksumAlgorithm* algorithm = request.checksum.algorithm;
  std::optional<Hash> hash;
  if (algorithm != nullptr) hash.emplace(algorithm->kind);
  source.read(range.start, range.size, [&](std::string_view bytes) {
    if (hash) hash->update(bytes);
    request.data->write(bytes);
  });
  request.checksum = hash ? finish_checksum(*algorithm, *hash) : Checksum();
  return xml_response("CopyPartResult", describe_part(store_part(request), algorithm));
}

net::Response complete_multipart_upload(Request& request) {
  const Upload upload = find_upload(request);
  platform::Attributes attributes = upload.attributes;
  Checksum checksum;
  const auto describe = [&](const std::vector<Part>& parts) {
    checksum = verified_checksum(request, upload, parts);
    set_checksum(attributes, checksum);
    return attributes;
  };
  const platform::ObjectInfo object =
      MultipartUploads(request.store)
          .complete(upload, chosen_parts(request), describe, write_precondition(request));
  json::object result{{"Location", fmt::format("http://{}/{}/{}", request.header("host"),
                                               upload.target.bucket, net::percent_encode_path(object.key))},
                      {"Bucket", upload.target.bucket},
                      {"Key", object.key},
                      {"ETag", quote_etag(object.etag)}};
  if (checksum.algorithm != nullptr) {
    result[checksum.algorithm->element] = checksum.value;
    result["ChecksumType"] = attributes[checksum_type_header];
  }
  return xml_response("CompleteMultipartUploadResult", result);
}

net::Response abort_multipart_upload(Request& request) {
  MultipartUploads(request.store).abort(find_upload(request));
  return {.status = 204};
}

net::Response list_parts(Request& request) {
  const Upload upload = find_upload(request);
  const ChecksumAlgorithm* algorithm = algorithm_of(upload);
  const int limit = request.page_size("max-parts");
  const int after = request.query.contains("part-number-marker")
                        ? request.page_size("part-number-marker", platform::max_parts)
                        : 0;
  std::vector<Part> parts = MultipartUploads(request.store).parts(upload, after, limit + 1);
  const bool has_more = std::ssize(parts) > limit;
  if (has_more) parts.pop_back();
  json::array listed;
  for (const Part& part : parts) {
    json::object description = describe_part(part, algorithm);
    description["PartNumber"] = part.number;
    description["Size"] = part.size;
    listed.push_back(std::move(description));
  }
  return xml_response(
      "ListPartsResult",
      json::object{{"Bucket", upload.target.bucket},
                   {"Key", upload.target.key},
                   {"UploadId", upload.id},
                   {"ChecksumAlgorithm", unless_empty(algorithm != nullptr ? algorithm->name : "")},
                   {"StorageClass", "STANDARD"},
                   {"PartNumberMarker", after},
                   {"NextPartNumberMarker", parts.empty() ? after : parts.back().number},
                   {"MaxParts", limit},
                   {"IsTruncated", has_more},
                   {"Part", std::move(listed)}});
}

net::Response list_multipart_uploads(Request& request) {
  const int limit = request.page_size("max-uploads");
  const std::string prefix = request.parameter("prefix");
  std::vector<Upload> uploads = MultipartUploads(request.store)
                                    .list({request.location.bucket, prefix}, request.parameter("key-marker"),
                                          request.parameter("upload-id-marker"), limit + 1);
  const bool has_more = std::ssize(uploads) > limit;
  if (has_more) uploads.pop_back();
  json::array listed;
  for (const Upload& upload : uploads) {
    listed.push_back(json::object{{"Key", request.listed(upload.target.key)},
                                  {"UploadId", upload.id},
                                  {"Initiated", xml_time(upload.created)},
                                  {"StorageClass", "STANDARD"},
                                  {"Owner", owner()}});
  }
  const Upload last = uploads.empty() ? Upload() : uploads.back();
  return xml_response("ListMultipartUploadsResult",
                      json::object{{"Bucket", request.location.bucket},
                                   {"Prefix", request.listed(prefix)},
                                   {"EncodingType", unless_empty(request.parameter("encoding-type"))},
                                   {"NextKeyMarker", request.listed(last.target.key)},
                                   {"NextUploadIdMarker", last.id},
                                   {"MaxUploads", limit},
                                   {"IsTruncated", has_more},
                                   {"Upload", std::move(listed)}});
}

}  // namespace clary::api::s3
