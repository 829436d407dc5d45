#include "net/http_server.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/steady_timer.hpp>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "net/connection.h"

namespace clary::net {
namespace {

using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

tcp::endpoint resolve_address(asio::io_context& io, const ServerOptions& options) {
  if (options.port < 0 || options.port > 65535) {
    throw InputError("the port must be between 0 and 65535, not {}", options.port);
  }
  // The resolver would take it to mean every interface.
  if (options.host.empty()) throw InputError("the host to listen on is empty");
  error_code error;
  const auto found = tcp::resolver(io).resolve(options.host, std::to_string(options.port),
                                               tcp::resolver::numeric_service, error);
  if (error) throw InputError("cannot listen on {}: {}", options.host, error.message());
  // Most clients try a name such as localhost over IPv4.
  for (const auto& entry : found) {
    if (entry.endpoint().address().is_v4()) return entry.endpoint();
  }
  return found.begin()->endpoint();
}

// Leaves descriptors for the rest of the process.
size_t connection_limit(int wanted) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<rlim_t>(wanted, descriptors.rlim_cur - std::min<rlim_t>(64, descriptors.rlim_cur / 2));
}

// sendfile has no flag against the signal that a closed connection raises.
void block_broken_pipe_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Gate admit_all(size_t max_body_bytes, Handler handler) {
  return [max_body_bytes, handler = std::move(handler)](const Request&) {
    return Intake{.max_body_bytes = max_body_bytes, .handler = std::cref(handler)};
  };
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(ServerOptions options, Gate gate) : max_connections_(connection_limit(options.max_connections)) {
    server_->options = std::move(options);
    server_->gate = std::move(gate);
    server_->options.socket_path.empty() ? listen_on_port() : listen_on_socket();
  }
  // NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer has no way to fail.
  ~Listener() { stop(); }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  int port() const { return port_; }

  void start() {
    const std::lock_guard lock(mutex_);
    accept_next();
    sweep_later();
    for (int i = 0; i < std::max(server_->options.threads, 1); ++i) threads_.emplace_back([this] { run(); });
  }

  void drain() {
    const Clock::time_point deadline = Clock::now() + server_->options.drain_timeout;
    server_->draining = true;
    stop_accepting();
    while (server_->connections.size() > 0 && Clock::now() < deadline) {
      close_overdue_connections();
      std::this_thread::sleep_for(5ms);
    }
    stop();
  }

 private:
  void listen_on_port() {
    const tcp::endpoint address = resolve_address(server_->io, server_->options);
    server_->on_loopback = address.address().is_loopback();
    try {
      tcp::acceptor bound(server_->io, address);
      port_ = bound.local_endpoint().port();
      acceptor_ = std::move(bound);
    } catch (const boost::system::system_error& error) {
      throw InputError("cannot listen on {} port {}: {}{}", server_->options.host, address.port(),
                       error.code().message(),
                       error.code() == asio::error::address_in_use ? "; choose another port" : "");
    }
  }

  void listen_on_socket() {
    const std::string& path = server_->options.socket_path;
    try {
      const asio::local::stream_protocol::endpoint address(path);
      // The file outlives the server that made it.
      error_code error;
      error = asio::local::stream_protocol::socket(server_->io).connect(address, error);
      if (error == asio::error::connection_refused && fs::is_socket(path)) fs::remove(path);
      acceptor_ = asio::local::stream_protocol::acceptor(server_->io, address);
    } catch (const boost::system::system_error& error) {
      throw InputError("cannot listen on {}: {}", path, error.code().message());
    }
  }

  void run() {
    block_broken_pipe_signal();
    while (!server_->io.stopped()) {
      try {
        server_->io.run();
      } catch (const std::exception& error) {
        log::warning("a connection failed: {}", error.what());
      }
    }
  }

  void accept_next() {
    acceptor_.async_accept([this](error_code error, Stream::socket socket) {
      const std::lock_guard lock(mutex_);
      if (!acceptor_.is_open()) return;
      // Out of descriptors, an immediate retry would fail again and spin.
      if (error) return after(50ms, accept_timer_, &Listener::accept_next);
      accept_next();
      admit(std::move(socket));
    });
  }

  void admit(Stream::socket socket) {
    const auto connection = std::make_shared<Connection>(server_, std::move(socket));
    const bool has_room = make_room();
    server_->connections.add(connection);
    if (has_room) return connection->start();
    connection->start_by_refusing({503, "the server has too many connections; try again shortly"});
  }

  bool make_room() {
    while (server_->connections.size() >= max_connections_) {
      const auto connections = server_->connections.snapshot();
      const auto slowest = std::ranges::min_element(connections, {}, &Connection::waiting_since);
      if (slowest == connections.end() || (*slowest)->waiting_since() == Clock::time_point::max())
        return false;
      (*slowest)->close_unless_handling();
    }
    return true;
  }

  // One timer for all connections: a timer each would cost system calls on every request.
  void sweep_later() {
    const ServerOptions& options = server_->options;
    const auto shortest = std::min<Clock::duration>({options.idle_timeout, options.transfer_timeout, 4s});
    after(shortest / 4, sweep_timer_, &Listener::sweep);
  }

  void sweep() {
    sweep_later();
    close_overdue_connections();
  }

  void close_overdue_connections() {
    for (const auto& connection : server_->connections.snapshot()) connection->close_if_overdue();
  }

  void after(Clock::duration delay, asio::steady_timer& timer, void (Listener::*step)()) {
    timer.expires_after(delay);
    timer.async_wait([this, step](error_code) {
      const std::lock_guard lock(mutex_);
      if (acceptor_.is_open()) (this->*step)();
    });
  }

  void stop_accepting() {
    const std::lock_guard lock(mutex_);
    error_code ignored;
    ignored = acceptor_.close(ignored);
  }

  // With nothing left to wait for, the threads return.
  void stop() {
    stop_accepting();
    accept_timer_.cancel();
    sweep_timer_.cancel();
    for (const auto& connection : server_->connections.snapshot()) connection->close();
    keep_running_.reset();
    threads_.clear();
    server_->gate = nullptr;
  }

  std::shared_ptr<ServerContext> server_ = std::make_shared<ServerContext>();
  size_t max_connections_;
  int port_ = 0;
  std::mutex mutex_;  // For the acceptor and the timers. Taken before any connection's.
  asio::basic_socket_acceptor<Stream> acceptor_{server_->io};
  asio::steady_timer accept_timer_{server_->io};
  asio::steady_timer sweep_timer_{server_->io};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{server_->io.get_executor()};
  std::vector<std::jthread> threads_;
};

HttpServer::HttpServer(ServerOptions options, Gate gate)
    : listener_(std::make_unique<Listener>(std::move(options), std::move(gate))) {}

HttpServer::HttpServer(const ServerOptions& options, Handler handler)
    : HttpServer(options, admit_all(options.max_body_bytes, std::move(handler))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return listener_->port(); }

void HttpServer::start() { listener_->start(); }

void HttpServer::drain() { listener_->drain(); }

}  // namespace clary::net
