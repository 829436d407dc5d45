#include "api/s3/exchange.h"

#include <algorithm>

#include "api/s3/operations.h"
#include "platform/identity.h"

namespace clary::api::s3 {
namespace {

using Names = std::vector<std::string_view>;

enum class Target { service, bucket, object };

struct Operation {
  std::string_view method;
  Target target;
  // The parameter, or the header, that tells it from the operations below it.
  Names selectors;
  // The other parameters that it understands.
  Names parameters;
  net::Response (*answer)(Request&);
  void (*begin)(Request&) = nullptr;
};

const std::vector<Operation>& operations() {
  using enum Target;
  static const Names overrides{"response-cache-control",    "response-content-disposition",
                               "response-content-encoding", "response-content-language",
                               "response-content-type",     "response-expires"};
  static const std::vector<Operation> all{
      {"GET", service, {}, {"bucket-region", "continuation-token", "max-buckets", "prefix"}, list_buckets},
      {"PUT", bucket, {}, {}, create_bucket},
      {"HEAD", bucket, {}, {}, head_bucket},
      {"DELETE", bucket, {}, {}, delete_bucket},
      {"POST", bucket, {"delete"}, {}, delete_objects},
      {"GET", bucket, {"location"}, {}, get_bucket_location},
      {"GET",
       bucket,
       {"uploads"},
       {"encoding-type", "key-marker", "max-uploads", "prefix", "upload-id-marker"},
       list_multipart_uploads},
      {"GET",
       bucket,
       {"list-type"},
       {"continuation-token", "delimiter", "encoding-type", "fetch-owner", "max-keys", "prefix",
        "start-after"},
       list_objects_v2},
      {"GET", bucket, {}, {"delimiter", "encoding-type", "marker", "max-keys", "prefix"}, list_objects},
      {"POST", object, {"uploads"}, {}, create_multipart_upload},
      {"PUT", object, {"uploadId", "x-amz-copy-source"}, {"partNumber"}, upload_part_copy},
      {"PUT", object, {"uploadId"}, {"partNumber"}, upload_part, begin_upload_part},
      {"POST", object, {"uploadId"}, {}, complete_multipart_upload},
      {"DELETE", object, {"uploadId"}, {}, abort_multipart_upload},
      {"GET", object, {"uploadId"}, {"max-parts", "part-number-marker"}, list_parts},
      {"PUT", object, {"x-amz-copy-source"}, {}, copy_object},
      {"PUT", object, {}, {}, put_object, begin_put_object},
      {"GET", object, {"tagging"}, {}, get_object_tagging},
      {"GET", object, {}, overrides, get_object},
      {"HEAD", object, {}, overrides, get_object},
      {"DELETE", object, {}, {}, delete_object},
  };
  return all;
}

const Operation& find_operation(const Request& request) {
  const Target target = request.location.bucket.empty() ? Target::service
                        : request.location.key.empty()  ? Target::bucket
                                                        : Target::object;
  const auto is_given = [&](std::string_view name) {
    return (name.starts_with("x-amz-") ? request.headers : request.query).contains(name);
  };
  const auto found = std::ranges::find_if(operations(), [&](const Operation& operation) {
    return operation.method == request.method && operation.target == target &&
           std::ranges::all_of(operation.selectors, is_given);
  });
  const bool exists = found != operations().end();
  for (const auto& [name, value] : request.query) {
    // Some SDKs add the operation's name as x-id. An unversioned bucket's one version is called null.
    if (name == "x-id" || (name == "versionId" && value == "null")) continue;
    if (exists &&
        std::ranges::count(found->selectors, name) + std::ranges::count(found->parameters, name) > 0)
      continue;
    throw_not_implemented(fmt::format("{} with ?{}", request.method, name));
  }
  if (!exists)
    throw_not_implemented(
        fmt::format("{} /{}/{}", request.method, request.location.bucket, request.location.key));
  return *found;
}

bool is_understood(const std::string& header, const std::string& value) {
  // With the values that are accepted, where not all are.
  static const std::map<std::string_view, Names> known{
      {"x-amz-acl", {"private", "bucket-owner-full-control"}},
      {"x-amz-api-version", {}},
      {"x-amz-bucket-object-lock-enabled", {"false"}},
      {"x-amz-checksum-algorithm", {}},
      {"x-amz-checksum-mode", {}},
      {"x-amz-checksum-type", {"COMPOSITE", "FULL_OBJECT"}},
      {"x-amz-content-sha256", {}},
      {"x-amz-copy-source", {}},
      {"x-amz-copy-source-if-match", {}},
      {"x-amz-copy-source-if-modified-since", {}},
      {"x-amz-copy-source-if-none-match", {}},
      {"x-amz-copy-source-if-unmodified-since", {}},
      {"x-amz-copy-source-range", {}},
      {"x-amz-date", {}},
      {"x-amz-decoded-content-length", {}},
      {"x-amz-expected-bucket-owner", {}},
      {"x-amz-metadata-directive", {"COPY", "REPLACE"}},
      {"x-amz-mp-object-size", {}},
      {"x-amz-object-ownership", {"BucketOwnerEnforced"}},
      {"x-amz-request-payer", {}},
      {"x-amz-sdk-checksum-algorithm", {}},
      {"x-amz-security-token", {}},
      {"x-amz-server-side-encryption", {}},
      {"x-amz-server-side-encryption-aws-kms-key-id", {}},
      {"x-amz-server-side-encryption-bucket-key-enabled", {}},
      {"x-amz-server-side-encryption-context", {}},
      {"x-amz-source-expected-bucket-owner", {}},
      {"x-amz-storage-class", {"STANDARD"}},
      {"x-amz-tagging", {""}},
      {"x-amz-tagging-directive", {}},
      {"x-amz-te", {}},
      {"x-amz-trailer", {}},
      {"x-amz-user-agent", {}},
  };
  if (const auto found = known.find(header); found != known.end()) {
    return found->second.empty() || std::ranges::count(found->second, value) > 0;
  }
  return !header.starts_with("x-amz-") || header.starts_with("x-amz-meta-") ||
         std::ranges::count(checksum_algorithms, header, &ChecksumAlgorithm::header) > 0;
}

void check_headers(const Request& request) {
  for (const auto& [name, value] : request.headers) {
    if (!is_understood(name, value)) throw_not_implemented(fmt::format("the header {} as given", name));
    if (name.ends_with("-expected-bucket-owner") && value != platform::account_id) {
      throw ServiceError(403, "AccessDenied", "every bucket here belongs to the account {}",
                         platform::account_id);
    }
  }
}

Request verified_request(platform::ObjectStore& store, const net::Request& head, const Signature& signature,
                         const std::string& secret_key) {
  const std::string_view payload_hash =
      signature.is_presigned() ? "UNSIGNED-PAYLOAD" : head.header("x-amz-content-sha256");
  if (payload_hash.empty())
    throw ServiceError(400, "InvalidRequest", "the header x-amz-content-sha256 is required");
  signature.verify(head, secret_key, payload_hash);
  const size_t slash = head.path.find('/', 1);
  if (!head.path.starts_with('/') || slash == 1)
    throw ServiceError(400, "InvalidURI", "the path must be /BUCKET/KEY");
  return {.store = store,
          .method = head.method,
          .region = signature.scope().region,
          .location = {head.path.substr(1, slash - 1),
                       slash == std::string::npos ? "" : head.path.substr(slash + 1)},
          .query = signature.operation_query(),
          .headers = net::merged_headers(signature.operation_headers(head))};
}

}  // namespace

Exchange::Exchange(platform::ObjectStore& store, const net::Request& head, const Signature& signature,
                   const std::string& secret_key)
    : request_(verified_request(store, head, signature, secret_key)),
      payload_(request_.headers, signature, secret_key) {
  const Operation& operation = find_operation(request_);
  answer_ = operation.answer;
  check_headers(request_);
  if (operation.begin != nullptr) operation.begin(request_);
  // There, a checksum header describes the finished object and not the list of parts.
  if (answer_ != complete_multipart_upload) payload_.expect_checksum(request_.checksum.algorithm);
}

void Exchange::receive(std::string_view bytes) {
  payload_.feed(bytes, [this](std::string_view content) {
    if (request_.data) return request_.data->write(content);
    request_.body += content;
  });
}

net::Response Exchange::finish(std::string_view rest_of_body) {
  try {
    receive(rest_of_body);
    request_.checksum = payload_.finish();
    net::Response response = answer_(request_);
    // Unpinned before the answer, so that a delete which follows it frees the disk.
    request_.data.reset();
    return response;
  } catch (...) {
    request_.data.reset();
    throw;
  }
}

}  // namespace clary::api::s3
