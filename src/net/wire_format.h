#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "net/http.h"

// HTTP/1.1 as bytes, with no sockets.
namespace clary::net {

inline constexpr size_t max_header_bytes = 16384;

// A request that the server answers itself, before closing the connection.
struct Refusal {
  int status;
  std::string message;
};

// What a request's head decides about the form of its response.
struct Framing {
  bool keep_alive = false;
  bool head_only = false;
};

// Reads one request from bytes as they arrive.
class RequestParser {
 public:
  enum class Step { need_more, head, complete };

  explicit RequestParser(bool local_hosts_only);
  ~RequestParser();
  RequestParser(const RequestParser&) = delete;
  RequestParser& operator=(const RequestParser&) = delete;

  // Removes what it has used from the front of `input`. Stops once after the head, for
  // expect_body. Throws a Refusal.
  Step consume(std::string& input);

  const Request& head() const { return request_; }
  // With a sink, the body goes there as it is consumed.
  void expect_body(size_t max_bytes, const std::function<void(std::string_view)>& sink);
  bool awaits_continue() const;

  // Those held in memory.
  size_t body_bytes() const;
  Framing framing() const { return framing_; }
  Request take_request();

 private:
  void accept_head();
  Refusal body_too_large() const;

  struct Beast;
  std::unique_ptr<Beast> beast_;
  size_t max_body_bytes_ = 0;
  bool local_hosts_only_;
  size_t head_bytes_ = 0;
  Framing framing_;
  Request request_;
};

// The status line, the headers and, where one belongs, the body, unless that is a file body.
std::string serialize(const Response& response, Framing framing);

// What a client sends before the request's body. The path needs no escaping.
std::string serialize_head(const Request& request);

}  // namespace clary::net
