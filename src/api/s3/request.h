#pragma once

#include <optional>

#include "api/s3/checksums.h"
#include "api/xml.h"
#include "net/http.h"
#include "platform/service_error.h"

namespace clary::api::s3 {

using platform::ServiceError;

inline constexpr const char* http_time_format = "%a, %d %b %Y %T GMT";

// A signed request, as an operation sees it.
struct Request {
  platform::ObjectStore& store;
  std::string method;
  std::string region;
  platform::Location location;
  net::Parameters query;
  net::Parameters headers;  // By lower-case name.

  // An upload's body goes here.
  std::optional<platform::BlobWriter> data;
  // Any other's.
  std::string body;
  // The body's. Before it arrives, an operation may set the algorithm that it needs.
  Checksum checksum;

  // Empty if absent.
  std::string header(std::string_view name) const { return net::parameter(headers, name); }
  std::string parameter(std::string_view name) const { return net::parameter(query, name); }

  // A parameter such as max-keys, which also cannot exceed its default.
  int page_size(std::string_view name, int most = 1000) const;
  // A key as a listing writes it, given the encoding-type.
  std::string listed(const std::string& key) const;
};

[[noreturn]] void throw_not_implemented(std::string_view what);
// Refuses by name any child that is not listed.
void require_only(const json::object& element, const std::vector<std::string_view>& children);

net::Response xml_response(const std::string& root, const json::value& content);
// Null, and so left out of a response, if empty.
json::value unless_empty(std::string_view text);
std::string xml_time(Milliseconds time);
json::object owner();

std::string quote_etag(const std::string& etag);
std::string unquote_etag(std::string_view etag);

}  // namespace clary::api::s3
