#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "net/http.h"

namespace clary::net {

// The way back to one client. Copies share it, any thread may use it, and it may outlive the
// server. Dropping every copy unsent answers 500.
class Reply {
 public:
  class State;
  explicit Reply(std::shared_ptr<State> state) : state_(std::move(state)) {}

  // Only the first call counts.
  void send(const Response& response) const;

  // The client has gone, so the work can be skipped. One that only stopped sending after a
  // `Connection: close` or HTTP/1.0 request is still waiting.
  bool abandoned() const;

 private:
  std::shared_ptr<State> state_;
};

// Runs on the server's threads, several at once. HEAD arrives as such, and its response's body is
// left out. An InputError that escapes answers 400, any other exception 500.
using Handler = std::function<void(Request, Reply)>;

// How to take one request whose head has arrived. Dropped if the rest never does.
struct Intake {
  size_t max_body_bytes = 0;
  // If set, it gets the body piece by piece, and the handler's request has none.
  std::function<void(std::string_view bytes)> sink;
  Handler handler;
};

// Thrown by a gate or a sink to answer without the rest of the body. The connection then closes.
struct Rejection {
  Response response;
};

// Sees each request before its body is read or invited. Runs on the server's threads.
using Gate = std::function<Intake(const Request& head)>;

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 0;  // 0 picks a free one.
  // If set, a Unix socket to listen on in place of the host and port.
  std::string socket_path;
  int threads = 1;
  size_t max_body_bytes = 6291456;  // Without a gate.
  // At the limit, the connection that has waited longest for its client makes room for a new one.
  // If all are being answered, the new one gets 503.
  int max_connections = 1024;
  // For the bodies of all connections together, while they are read. Beyond it, 503.
  size_t max_buffered_bytes = size_t{256} << 20;
  // Longer than a load balancer's usual 60 s, so that it never reuses a connection being closed.
  std::chrono::milliseconds idle_timeout = std::chrono::seconds(75);
  // For a whole request to arrive from its first byte, and for a whole response to leave. With a
  // sink or a file body, for each stall instead.
  std::chrono::milliseconds transfer_timeout = std::chrono::seconds(60);
  std::chrono::milliseconds drain_timeout = std::chrono::seconds(25);
  // Called, on any thread, for each answer that the server gives in place of the handler.
  std::function<void(int status)> on_refusal;
};

// HTTP/1.1. On a loopback address it refuses a Host other than localhost or an IP address, which
// is how a web page would reach it through DNS rebinding.
class HttpServer {
 public:
  // Binds. A busy port or a bad host is an InputError.
  HttpServer(ServerOptions options, Gate gate);
  HttpServer(const ServerOptions& options, Handler handler);
  // Drops whatever is still connected.
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  int port() const;

  // Serves on its own threads.
  void start();

  // Stops accepting, closes idle connections and waits until every request that has begun is
  // answered, or drain_timeout has passed. The handler is not called after it returns.
  void drain();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace clary::net
