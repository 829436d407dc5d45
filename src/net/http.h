#pragma once

#include <cstdint>
#include <functional>
#include <optional>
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

struct FileRange {
  int descriptor;
  int64_t offset;
  int64_t size;
};

// A body that the kernel sends from files, in constant memory.
struct FileBody {
  int64_t size = 0;
  // Where the body's byte at `position` and some that follow it lie. Not called for HEAD.
  std::function<FileRange(int64_t position)> locate;
};

struct Response {
  int status = 200;
  std::string content_type;
  std::string body;
  Headers headers;
  // In place of `body`.
  std::optional<FileBody> file_body;

  // The name matches in any case. Empty if absent.
  std::string_view header(std::string_view name) const;
};

// "Bad Request" for 400.
std::string_view reason_phrase(int status);

// {"code": 400, "type": "BadRequest", "message": ...}. The message may quote the request.
Response error_response(int status, std::string_view message);

}  // namespace clary::net
