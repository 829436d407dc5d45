#include "net/socket_client.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <list>
#include <optional>
#include <thread>

#include "base/process.h"
#include "net/wire_format.h"

namespace clary::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Kind = SocketResult::Kind;
using Socket = asio::local::stream_protocol::socket;
using namespace std::chrono_literals;

constexpr size_t max_idle_connections = 64;
// Under any server's own limit (gunicorn's is 2 s), so that it never closes a connection as a call arrives.
constexpr auto max_idle_time = 1s;

}  // namespace

// All of it belongs to `thread`.
struct SocketClient::Pool {
  void sweep_later();

  fs::path path;
  asio::io_context io{1};
  // Oldest first.
  std::vector<std::pair<Socket, Clock::time_point>> idle;
  std::list<std::shared_ptr<Exchange>> active;
  // One for all calls: a timer each would cost system calls on every request.
  asio::steady_timer sweep_timer{io};
  bool is_sweeping = false;
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{io.get_executor()};
  std::jthread thread;
};

class SocketClient::Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Pool& pool, std::shared_ptr<const SocketCall> call, Done done)
      : pool_(pool), call_(std::move(call)), done_(std::move(done)), head_(serialize_head(call_->request)) {}

  void start() {
    place_ = pool_.active.insert(pool_.active.end(), shared_from_this());
    pool_.sweep_later();
    if (!pool_.idle.empty() && Clock::now() - pool_.idle.back().second > max_idle_time) pool_.idle.clear();
    if (pool_.idle.empty()) return connect();
    socket_ = std::move(pool_.idle.back().first);
    pool_.idle.pop_back();
    may_be_stale_ = true;
    transmit();
  }

  void end_if_overdue() {
    if (Clock::now() > deadline_) return finish(Kind::timed_out);
    if (call_->abandoned && call_->abandoned()) finish(Kind::abandoned);
  }

 private:
  void connect() {
    // Through a descriptor, because an address holds only 107 bytes.
    const Descriptor file(open(pool_.path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    const asio::local::stream_protocol::endpoint address(fmt::format("/proc/self/fd/{}", file.get()));
    Descriptor opened(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (::connect(opened.get(), address.data(), address.size()) != 0) return finish(Kind::unreachable);
    error_code error;
    error = socket_.assign({}, fcntl(opened.get(), F_DUPFD_CLOEXEC, 0), error);
    error ? finish(Kind::unreachable) : transmit();
  }

  // It reads while it writes, because a server may refuse a body before taking all of it.
  void transmit() {
    begin_response();
    is_sent_ = false;
    asio::async_write(socket_,
                      std::array{asio::buffer(std::as_const(head_)), asio::buffer(call_->request.body)},
                      [self = shared_from_this(), attempt = ++attempts_](error_code error, size_t) {
                        if (attempt == self->attempts_) self->is_sent_ = !error;
                      });
    read_more();
  }

  void begin_response() {
    parser_.emplace();
    parser_->header_limit(4 * max_header_bytes);
    parser_->body_limit(call_->max_response_bytes);
  }

  void read_more() {
    socket_.async_read_some(asio::buffer(block_),
                            [self = shared_from_this()](error_code error, size_t count) {
                              if (self->done_) error ? self->on_end(error) : self->on_bytes(count);
                            });
  }

  void on_end(error_code cause) {
    error_code error;
    // The server may have closed the connection while it was idle. A request that it has read is never
    // sent again, since that may be what killed it; a Unix socket is reset only if some of it was unread.
    if (std::exchange(may_be_stale_, false) && (!is_sent_ || cause == asio::error::connection_reset)) {
      error = socket_.close(error);
      return connect();
    }
    if (!parser_->is_header_done()) return finish(Kind::broken);
    parser_->put_eof(error);
    is_sent_ = false;
    finish(error ? Kind::broken : Kind::answered);
  }

  void on_bytes(size_t count) {
    may_be_stale_ = false;
    input_.append(block_.data(), count);
    error_code error;
    while (!error && !input_.empty() && !parser_->is_done()) {
      input_.erase(0, parser_->put(asio::buffer(input_), error));
      if (parser_->is_done() && parser_->get().result_int() < 200) begin_response();
    }
    if (error == http::error::body_limit) return finish(Kind::too_large);
    if (error && error != http::error::need_more) return finish(Kind::broken);
    parser_->is_done() ? finish(Kind::answered) : read_more();
  }

  void finish(Kind kind) {
    SocketResult result{kind};
    if (kind == Kind::answered) {
      const bool is_reusable = is_sent_ && input_.empty() && parser_->keep_alive();
      if (is_reusable && pool_.idle.size() < max_idle_connections)
        pool_.idle.emplace_back(std::move(socket_), Clock::now());
      auto& message = parser_->get();
      result.response = {.status = static_cast<int>(message.result_int()),
                         .content_type = std::string(message[http::field::content_type]),
                         .body = std::move(message.body())};
      for (const auto& field : message)
        result.response.headers.emplace_back(field.name_string(), field.value());
    }
    error_code ignored;
    ignored = socket_.close(ignored);
    pool_.active.erase(place_);
    std::exchange(done_, nullptr)(std::move(result));
  }

  Pool& pool_;
  std::shared_ptr<const SocketCall> call_;
  Done done_;
  std::string head_;
  Clock::time_point deadline_ = Clock::now() + call_->timeout;
  std::list<std::shared_ptr<Exchange>>::iterator place_;
  Socket socket_{pool_.io};
  int attempts_ = 0;
  bool may_be_stale_ = false;
  bool is_sent_ = false;
  std::array<char, 16384> block_;
  std::string input_;
  std::optional<http::response_parser<http::string_body>> parser_;
};

void SocketClient::Pool::sweep_later() {
  if (active.empty() || std::exchange(is_sweeping, true)) return;
  sweep_timer.expires_after(200ms);
  sweep_timer.async_wait([this](error_code) {
    for (const auto& exchange : std::vector(active.begin(), active.end())) exchange->end_if_overdue();
    is_sweeping = false;
    sweep_later();
  });
}

SocketClient::SocketClient(fs::path socket) : pool_(std::make_unique<Pool>()) {
  pool_->path = std::move(socket);
  pool_->thread = std::jthread([this] { pool_->io.run(); });
}

SocketClient::~SocketClient() {
  pool_->io.stop();
  pool_->thread.join();
}

void SocketClient::send(std::shared_ptr<const SocketCall> call, Done done) {
  asio::post(pool_->io, [exchange = std::make_shared<Exchange>(*pool_, std::move(call), std::move(done))] {
    exchange->start();
  });
}

}  // namespace clary::net
