#include "api/s3/operations.h"
#include "base/base64.h"
#include "base/unicode.h"

namespace clary::api::s3 {
namespace {

std::string page_start(const Request& request) {
  return decode_base64(request.parameter("continuation-token"), "the continuation token");
}

platform::Listing list_page(const Request& request, const std::string& after) {
  return request.store.list({request.location.bucket, request.parameter("prefix")},
                            request.parameter("delimiter"), after, request.page_size("max-keys"));
}

// What the two versions of the operation have in common.
json::object describe_page(const Request& request, const platform::Listing& listing, bool with_owner) {
  json::array contents;
  for (const platform::ObjectInfo& object : listing.objects) {
    contents.push_back(json::object{{"Key", request.listed(object.key)},
                                    {"LastModified", xml_time(object.modified)},
                                    {"ETag", quote_etag(object.etag)},
                                    {"Size", object.size},
                                    {"StorageClass", "STANDARD"},
                                    {"Owner", with_owner ? json::value(owner()) : json::value()}});
  }
  json::array prefixes;
  for (const std::string& prefix : listing.common_prefixes)
    prefixes.push_back(json::object{{"Prefix", request.listed(prefix)}});
  return {{"Name", request.location.bucket},
          {"Prefix", request.listed(request.parameter("prefix"))},
          {"Delimiter", unless_empty(request.listed(request.parameter("delimiter")))},
          {"MaxKeys", request.page_size("max-keys")},
          {"EncodingType", unless_empty(request.parameter("encoding-type"))},
          {"IsTruncated", !listing.next.empty()},
          {"Contents", std::move(contents)},
          {"CommonPrefixes", std::move(prefixes)}};
}

}  // namespace

net::Response list_buckets(Request& request) {
  const std::string prefix = request.parameter("prefix");
  const std::string after = page_start(request);
  const int limit = request.page_size("max-buckets", 10000);
  json::array buckets;
  std::string last;
  std::string next;
  for (const platform::Bucket& bucket : request.store.buckets()) {
    if (bucket.name <= after || !bucket.name.starts_with(prefix)) continue;
    if (std::ssize(buckets) == limit) {
      next = encode_base64(last);
      break;
    }
    buckets.push_back(json::object{{"Name", bucket.name}, {"CreationDate", xml_time(bucket.created)}});
    last = bucket.name;
  }
  return xml_response("ListAllMyBucketsResult",
                      json::object{{"Owner", owner()},
                                   {"Buckets", json::object{{"Bucket", std::move(buckets)}}},
                                   {"Prefix", unless_empty(request.listed(prefix))},
                                   {"ContinuationToken", unless_empty(next)}});
}

net::Response create_bucket(Request& request) {
  if (!request.body.empty())
    require_only(parse_xml(request.body, "CreateBucketConfiguration"), {"LocationConstraint"});
  const std::string& bucket = request.location.bucket;
  // In us-east-1 alone, S3 lets an owner create a bucket again.
  if (!request.store.create_bucket(bucket) && request.region != "us-east-1") {
    throw ServiceError(409, "BucketAlreadyOwnedByYou", "the bucket {} exists already", bucket);
  }
  return {.headers = {{"Location", "/" + bucket}}};
}

net::Response head_bucket(Request& request) {
  request.store.require_bucket(request.location.bucket);
  // A bucket is in whichever region it is asked for, so no client is sent elsewhere.
  return {.headers = {{"x-amz-bucket-region", request.region}}};
}

net::Response delete_bucket(Request& request) {
  request.store.remove_bucket(request.location.bucket);
  return {.status = 204};
}

net::Response get_bucket_location(Request& request) {
  request.store.require_bucket(request.location.bucket);
  return xml_response("LocationConstraint",
                      json::string(request.region == "us-east-1" ? "" : request.region));
}

net::Response list_objects(Request& request) {
  const platform::Listing listing = list_page(request, request.parameter("marker"));
  json::object page = describe_page(request, listing, true);
  // Clients do not decode this version's Prefix.
  page["Prefix"] = to_valid_utf8(request.parameter("prefix"));
  page["Marker"] = request.listed(request.parameter("marker"));
  page["NextMarker"] = unless_empty(request.listed(listing.next));
  return xml_response("ListBucketResult", page);
}

net::Response list_objects_v2(Request& request) {
  const std::string token = request.parameter("continuation-token");
  const platform::Listing listing =
      list_page(request, token.empty() ? request.parameter("start-after") : page_start(request));
  json::object page = describe_page(request, listing, request.parameter("fetch-owner") == "true");
  page["KeyCount"] = listing.objects.size() + listing.common_prefixes.size();
  page["StartAfter"] = unless_empty(request.listed(request.parameter("start-after")));
  page["ContinuationToken"] = unless_empty(token);
  page["NextContinuationToken"] = unless_empty(encode_base64(listing.next));
  return xml_response("ListBucketResult", page);
}

}  // namespace clary::api::s3
