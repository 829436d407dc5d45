#pragma once

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_set>
#include <vector>

#include "net/http_server.h"
#include "net/wire_format.h"

// Private to src/net, because Asio is slow to compile.
namespace clary::net {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;
// TCP or Unix.
using Stream = asio::generic::stream_protocol;

class Connection;

// Its lock is never held while a connection's is taken.
class OpenConnections {
 public:
  void add(std::shared_ptr<Connection> connection);
  void remove(const std::shared_ptr<Connection>& connection);
  size_t size() const;
  std::vector<std::shared_ptr<Connection>> snapshot() const;

 private:
  mutable std::mutex mutex_;
  std::unordered_set<std::shared_ptr<Connection>> connections_;
};

// What a server's connections share. They keep it alive, as a Reply may outlive the server.
struct ServerContext {
  ServerOptions options;
  Gate gate;
  bool on_loopback = false;
  asio::io_context io;
  OpenConnections connections;
  std::atomic<size_t> buffered_bytes = 0;
  std::atomic<bool> draining = false;
};

// One client, one request at a time. Any thread may call it: a mutex stands in for the usual
// strand, so that the thread with the answer writes it without waking another.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  enum class Author { handler, server };

  Connection(std::shared_ptr<ServerContext> server, Stream::socket socket);

  void start();
  void start_by_refusing(const Refusal& refusal);

  // For the request that the handler was given.
  void answer(const Response& response, Author author);
  bool abandoned() const { return abandoned_; }

  // When it began to wait for the client; Clock's maximum while the client waits for the handler.
  Clock::time_point waiting_since() const { return waiting_since_; }
  void close_unless_handling();
  void close_if_overdue();
  void close();

 private:
  enum class Phase { idle, reading, handling, writing, lingering, closed };
  using Lock = std::unique_lock<std::mutex>;
  struct Arrival {
    Request request;
    Handler handler;
  };

  // All of these run with the mutex held.
  void enter(Phase phase);
  bool overdue() const;
  void keep_reading();
  void on_read(Lock lock, boost::system::error_code error, size_t count);
  void advance(Lock lock);
  std::optional<Arrival> parse_input();
  RequestParser::Step admit();
  void charge_for_body(size_t body_bytes);
  void forget_request();
  void refuse(const Refusal& refusal);
  void refuse_with(const Response& response);
  void respond(const Response& response, Author author);
  void write_output();
  void write_later();
  void write_file_body();
  void on_written();

  void call_handler(Arrival arrival);

  std::shared_ptr<ServerContext> server_;
  std::mutex mutex_;
  Stream::socket socket_;
  Phase phase_ = Phase::idle;
  std::atomic<Clock::time_point> waiting_since_ = Clock::now();
  std::atomic<bool> abandoned_ = false;

  std::vector<char> block_;
  bool read_pending_ = false;
  bool input_ended_ = false;
  Clock::time_point last_read_at_;
  std::string input_;
  std::optional<RequestParser> parser_;
  Intake intake_;
  size_t charged_bytes_ = 0;

  Framing framing_;
  bool refused_ = false;
  std::string output_;
  size_t written_bytes_ = 0;
  FileBody file_body_;
  int64_t sent_file_bytes_ = 0;
};

}  // namespace clary::net
