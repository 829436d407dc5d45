#include "platform/objects/object.h"

#include <re2/re2.h>

#include "base/json.h"
#include "base/unicode.h"
#include "platform/service_error.h"

namespace clary::platform {

Location Location::parse(std::string_view uri) {
  static const RE2 form("(?s)s3://([^/]+)/?(.*)");
  Location location;
  if (!RE2::FullMatch(uri, form, &location.bucket, &location.key)) {
    throw InputError("{} is not of the form s3://bucket/key", uri);
  }
  return location;
}

std::string Location::uri() const { return fmt::format("s3://{}/{}", bucket, key); }

void require_valid_key(const std::string& key) {
  constexpr size_t max_key_bytes = 1024;
  if (key.size() > max_key_bytes) {
    throw ServiceError(400, "KeyTooLongError", "a key may have {} bytes, not {}", max_key_bytes, key.size());
  }
  if (key.empty() || key.find('\0') != std::string::npos) {
    throw ServiceError(400, "InvalidArgument", "a key cannot be empty or hold a zero byte");
  }
  require_utf8(key, "the key");
}

void require_valid_bucket_name(const std::string& name) {
  static const RE2 allowed("[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]");
  static const RE2 reserved(R"(.*\.\..*|\d+\.\d+\.\d+\.\d+)");
  if (!RE2::FullMatch(name, allowed) || RE2::FullMatch(name, reserved)) {
    throw ServiceError(400, "InvalidBucketName",
                       "{} is not a bucket name: use 3 to 63 lower-case letters, digits, dots and hyphens",
                       name);
  }
}

std::string encode_attributes(const Attributes& attributes) {
  json::object members;
  for (const auto& [name, value] : attributes) {
    require_utf8(name + value, "the object's metadata");
    members[name] = value;
  }
  return to_json(members);
}

Attributes decode_attributes(std::string_view text) {
  const json::value members = parse_json(text, "an object's attributes");
  Attributes attributes;
  for (const auto& [name, value] : members.as_object()) attributes.emplace(name, value.as_string());
  return attributes;
}

}  // namespace clary::platform
