#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "base/files.h"
#include "net/http.h"

namespace clary::net {

struct SocketCall {
  Request request;
  std::chrono::milliseconds timeout = std::chrono::seconds(60);
  size_t max_response_bytes = 6291456;
  // If set, it is asked a few times a second; true closes the connection, which tells the server.
  std::function<bool()> abandoned;
};

struct SocketResult {
  // Only after `unreachable` is it certain that the server saw nothing.
  enum class Kind { answered, unreachable, broken, timed_out, too_large, abandoned };

  Kind kind = Kind::answered;
  Response response;
};

// HTTP/1.1 to one Unix socket, with any number of calls at once over connections that it reuses.
// Thread-safe. Destroying it drops the calls in flight.
class SocketClient {
 public:
  // It runs on the client's own thread, and must neither block nor throw.
  using Done = std::function<void(SocketResult)>;

  // The path may be longer than a socket's address. It must not be a link.
  explicit SocketClient(fs::path socket);
  ~SocketClient();
  SocketClient(const SocketClient&) = delete;
  SocketClient& operator=(const SocketClient&) = delete;

  void send(std::shared_ptr<const SocketCall> call, Done done);

 private:
  struct Pool;
  class Exchange;
  std::unique_ptr<Pool> pool_;
};

}  // namespace clary::net
