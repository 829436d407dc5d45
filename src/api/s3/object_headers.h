#pragma once

#include "api/s3/request.h"

// What a request's headers say about the object that it reads or writes.
namespace clary::api::s3 {

// The content headers and the user's metadata.
platform::Attributes attributes_of(const Request& request);

platform::Precondition write_precondition(const Request& request);

// Throws PreconditionFailed for If-Match and If-Unmodified-Since; false if If-None-Match or
// If-Modified-Since says that the client has this version. The headers' names start with `prefix`.
bool is_wanted(const Request& request, const platform::ObjectInfo& object, const std::string& prefix = "");

platform::Location copy_source(const Request& request);
// Only if it meets the request's conditions.
platform::ObjectReader open_copy_source(const Request& request);

struct ByteRange {
  int64_t start = 0;
  int64_t size = 0;

  bool operator==(const ByteRange&) const = default;
};

// Nothing unless the text is one well-formed range. One with no byte in the object is InvalidRange.
std::optional<ByteRange> parse_range(std::string_view text, int64_t object_size);

}  // namespace clary::api::s3
