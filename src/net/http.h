#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace clary::net {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  std::string path;   // Percent-decoded.
  std::string query;  // As sent, without the "?".
  std::string body;
  Headers headers;

  // The name matches in any case. Empty if absent.
  std::string_view header(std::string_view name) const;
};

struct Response {
  int status = 200;
  std::string content_type;
  std::string body;
  Headers headers;

  // The name matches in any case. Empty if absent.
  std::string_view header(std::string_view name) const;
};

// "Bad Request" for 400.
std::string_view reason_phrase(int status);

// {"code": 400, "type": "BadRequest", "message": ...}. Bytes of the message that are not UTF-8
// become U+FFFD, so it may quote the request.
Response error_response(int status, std::string_view message);

}  // namespace clary::net
