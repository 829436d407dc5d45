#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/time.h"

namespace clary::platform {

struct Location {
  std::string bucket;
  std::string key;

  // From s3://bucket/key; an InputError otherwise.
  static Location parse(std::string_view uri);
  std::string uri() const;
};

// Throws S3's error for a key that cannot be stored.
void require_valid_key(const std::string& key);
void require_valid_bucket_name(const std::string& name);

struct ObjectInfo {
  std::string key;
  int64_t size = 0;
  std::string etag;  // Without quotes.
  Milliseconds modified = 0;
};

// What was said about an object when it was stored. The store only keeps it. UTF-8.
using Attributes = std::map<std::string, std::string>;

std::string encode_attributes(const Attributes& attributes);
Attributes decode_attributes(std::string_view text);

struct Object {
  ObjectInfo info;
  Attributes attributes;
  std::string blob;
};

// What must be at a key for a write to replace it.
struct Precondition {
  bool absent = false;
  std::string etag;  // Empty for any.
};

}  // namespace clary::platform
