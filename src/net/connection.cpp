#include "net/connection.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <sys/sendfile.h>

#include "base/error.h"
#include "base/log.h"

namespace clary::net {
namespace {

using boost::system::error_code;
using Socket = Stream::socket;
using namespace std::chrono_literals;

// Small bodies are outside the shared budget, so stalled uploads cannot lock ordinary requests out.
constexpr size_t uncharged_body_bytes = 65536;
constexpr size_t block_bytes = 16384;
constexpr size_t streaming_block_bytes = 262144;
constexpr auto linger_silence = 2s;
// A request may already be on its way when the drain begins.
constexpr auto drain_grace = 100ms;

}  // namespace

class Reply::State {
 public:
  explicit State(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}
  ~State() {
    if (sent_) return;
    try {
      send(error_response(500, "the request was dropped without an answer"), Connection::Author::server);
    } catch (...) {
      connection_->close();
    }
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void send(const Response& response, Connection::Author author) {
    if (!sent_.exchange(true)) connection_->answer(response, author);
  }
  bool abandoned() const { return connection_->abandoned(); }

 private:
  std::shared_ptr<Connection> connection_;
  std::atomic<bool> sent_ = false;
};

void Reply::send(const Response& response) const { state_->send(response, Connection::Author::handler); }

bool Reply::abandoned() const { return state_->abandoned(); }

void OpenConnections::add(std::shared_ptr<Connection> connection) {
  const std::lock_guard lock(mutex_);
  connections_.insert(std::move(connection));
}

void OpenConnections::remove(const std::shared_ptr<Connection>& connection) {
  const std::lock_guard lock(mutex_);
  connections_.erase(connection);
}

size_t OpenConnections::size() const {
  const std::lock_guard lock(mutex_);
  return connections_.size();
}

std::vector<std::shared_ptr<Connection>> OpenConnections::snapshot() const {
  const std::lock_guard lock(mutex_);
  return {connections_.begin(), connections_.end()};
}

Connection::Connection(std::shared_ptr<ServerContext> server, Socket socket)
    : server_(std::move(server)), socket_(std::move(socket)) {
  socket_.non_blocking(true);
  if (server_->options.socket_path.empty()) socket_.set_option(asio::ip::tcp::no_delay(true));
}

void Connection::start() {
  const Lock lock(mutex_);
  keep_reading();
}

void Connection::start_by_refusing(const Refusal& refusal) {
  const Lock lock(mutex_);
  refuse(refusal);
}

void Connection::answer(const Response& response, Author author) {
  const Lock lock(mutex_);
  if (phase_ != Phase::handling) return;
  // Work skipped for a client that has gone is not a failure to report.
  if (abandoned_ && author == Author::server) return enter(Phase::closed);
  respond(response, author);
}

void Connection::close_unless_handling() {
  const Lock lock(mutex_);
  if (phase_ != Phase::handling) enter(Phase::closed);
}

void Connection::close_if_overdue() {
  // A connection that is busy with the disk is not stalled, and must not hold up the caller.
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock || !overdue()) return;
  if (phase_ == Phase::reading) return refuse({408, "the request took too long to arrive"});
  enter(Phase::closed);
}

void Connection::close() {
  const Lock lock(mutex_);
  enter(Phase::closed);
}

void Connection::enter(Phase phase) {
  phase_ = phase;
  waiting_since_ = phase == Phase::handling ? Clock::time_point::max() : Clock::now();
  if (phase != Phase::closed) return;
  abandoned_ = true;
  forget_request();
  file_body_ = {};
  error_code ignored;
  ignored = socket_.close(ignored);
  server_->connections.remove(shared_from_this());
}

bool Connection::overdue() const {
  if (phase_ == Phase::handling || phase_ == Phase::closed) return false;
  const Clock::time_point now = Clock::now();
  const Clock::time_point since = waiting_since_;
  if (phase_ == Phase::idle)
    return now - since > (server_->draining ? drain_grace : server_->options.idle_timeout);
  if (phase_ == Phase::lingering && now - std::max(since, last_read_at_) > linger_silence) return true;
  return now - since > server_->options.transfer_timeout;
}

// Reading goes on while the handler works: that is how a client's leaving is noticed.
void Connection::keep_reading() {
  const bool answering = phase_ == Phase::handling || phase_ == Phase::writing;
  if (read_pending_ || input_ended_ || phase_ == Phase::closed) return;
  if (answering && input_.size() >= block_bytes) return;
  if (const size_t wanted = intake_.sink ? streaming_block_bytes : block_bytes; block_.size() != wanted) {
    block_ = std::vector<char>(wanted);
    input_.shrink_to_fit();
  }
  read_pending_ = true;
  socket_.async_read_some(asio::buffer(block_), [self = shared_from_this()](error_code error, size_t count) {
    self->on_read(Lock(self->mutex_), error, count);
  });
}

void Connection::on_read(Lock lock, error_code error, size_t count) {
  read_pending_ = false;
  if (phase_ == Phase::closed) return;
  if (error && error != asio::error::eof) return enter(Phase::closed);
  input_ended_ = error == asio::error::eof;
  if (phase_ == Phase::lingering) {
    last_read_at_ = Clock::now();
    return input_ended_ ? enter(Phase::closed) : keep_reading();
  }
  input_.append(block_.data(), count);
  advance(std::move(lock));
}

void Connection::advance(Lock lock) {
  std::optional<Arrival> request;
  if (phase_ == Phase::idle || phase_ == Phase::reading) request = parse_input();
  if (input_ended_) {
    if (phase_ == Phase::idle) enter(Phase::closed);
    if (phase_ == Phase::reading) refuse({400, "the connection ended in the middle of the request"});
    if (phase_ == Phase::handling && framing_.keep_alive && input_.empty()) abandoned_ = true;
  }
  keep_reading();
  lock.unlock();
  if (request) call_handler(std::move(*request));
}

std::optional<Connection::Arrival> Connection::parse_input() {
  if (phase_ == Phase::idle) {
    // Some clients send a spare line break after a body.
    input_.erase(0, input_.find_first_not_of("\r\n"));
    if (input_.empty()) return std::nullopt;
    parser_.emplace(server_->on_loopback);
    enter(Phase::reading);
  }
  try {
    RequestParser::Step step = parser_->consume(input_);
    if (step == RequestParser::Step::head) step = admit();
    if (step == RequestParser::Step::complete) {
      framing_ = parser_->framing();
      Arrival request{parser_->take_request(), std::move(intake_.handler)};
      forget_request();
      enter(Phase::handling);
      return request;
    }
    charge_for_body(parser_->body_bytes());
    if (intake_.sink) waiting_since_ = Clock::now();
  } catch (const Refusal& refusal) {
    refuse(refusal);
  } catch (const Rejection& rejection) {
    refuse_with(rejection.response);
  } catch (const std::exception& error) {
    log::warning("a request failed: {}", error.what());
    refuse({500, error.what()});
  }
  return std::nullopt;
}

RequestParser::Step Connection::admit() {
  intake_ = server_->gate(parser_->head());
  parser_->expect_body(intake_.max_body_bytes, intake_.sink);
  const RequestParser::Step step = parser_->consume(input_);
  // Also for an empty body: botocore would take the final answer for a refusal, and misread the next.
  if (parser_->awaits_continue()) {
    constexpr std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
    error_code error;
    // Only a client that reads nothing leaves no room for so little.
    if (socket_.write_some(asio::buffer(go_on), error) != go_on.size()) {
      throw Refusal{400, "the client reads no answers"};
    }
  }
  return step;
}

void Connection::charge_for_body(size_t body_bytes) {
  if (body_bytes <= uncharged_body_bytes) return;
  const size_t added = body_bytes - std::exchange(charged_bytes_, body_bytes);
  if (server_->buffered_bytes.fetch_add(added) + added > server_->options.max_buffered_bytes) {
    throw Refusal{503, "too many large requests are arriving at once; try again shortly"};
  }
}

void Connection::forget_request() {
  parser_.reset();
  intake_ = {};
  if (charged_bytes_ > 0) server_->buffered_bytes -= std::exchange(charged_bytes_, 0);
}

void Connection::refuse(const Refusal& refusal) {
  refuse_with(error_response(refusal.status, refusal.message));
}

void Connection::refuse_with(const Response& response) {
  framing_ = {.keep_alive = false, .head_only = parser_ && parser_->framing().head_only};
  refused_ = true;
  forget_request();
  respond(response, Author::server);
}

void Connection::respond(const Response& response, Author author) {
  if (author == Author::server && server_->options.on_refusal) server_->options.on_refusal(response.status);
  if (server_->draining) framing_.keep_alive = false;
  output_ = serialize(response, framing_);
  written_bytes_ = 0;
  if (response.file_body && !framing_.head_only) file_body_ = *response.file_body;
  sent_file_bytes_ = 0;
  enter(Phase::writing);
  write_output();
}

void Connection::write_output() {
  error_code error;
  while (!error && written_bytes_ < output_.size()) {
    written_bytes_ += socket_.write_some(asio::buffer(output_) + written_bytes_, error);
  }
  if (error && error != asio::error::would_block) return enter(Phase::closed);
  // Files are sent from the server's own threads, which are safe from SIGPIPE.
  return error || file_body_.size > 0 ? write_later() : on_written();
}

void Connection::write_later() {
  socket_.async_wait(Socket::wait_write, [self = shared_from_this()](error_code) {
    const Lock lock(self->mutex_);
    if (self->phase_ != Phase::writing) return;
    self->written_bytes_ < self->output_.size() ? self->write_output() : self->write_file_body();
  });
}

void Connection::write_file_body() {
  try {
    const FileRange range = file_body_.locate(sent_file_bytes_);
    off_t offset = range.offset;
    const ssize_t count = sendfile(socket_.native_handle(), range.descriptor, &offset,
                                   std::min(range.size, file_body_.size - sent_file_bytes_));
    if (count == 0) throw Error("its file is too short");
    if (count < 0) return errno == EAGAIN || errno == EINTR ? write_later() : enter(Phase::closed);
    sent_file_bytes_ += count;
  } catch (const std::exception& error) {
    // The head has gone, so only a short body can tell the client.
    log::warning("a response broke off: {}", error.what());
    return enter(Phase::closed);
  }
  waiting_since_ = Clock::now();
  return sent_file_bytes_ < file_body_.size ? write_later() : on_written();
}

void Connection::on_written() {
  std::string().swap(output_);
  file_body_ = {};
  if (framing_.keep_alive) {
    enter(Phase::idle);
    if (input_.empty() && !input_ended_) return keep_reading();
    // Posted, because the handler must not run on the thread that sent this reply.
    return asio::post(server_->io, [self = shared_from_this()] { self->advance(Lock(self->mutex_)); });
  }
  if (input_ended_ || (!refused_ && input_.empty())) return enter(Phase::closed);
  // Closing with unread input resets the connection, and the client would lose the answer.
  error_code ignored;
  ignored = socket_.shutdown(Socket::shutdown_send, ignored);
  enter(Phase::lingering);
  keep_reading();
}

void Connection::call_handler(Arrival arrival) {
  const auto state = std::make_shared<Reply::State>(shared_from_this());
  try {
    arrival.handler(std::move(arrival.request), Reply(state));
  } catch (const InputError& error) {
    state->send(error_response(400, error.what()), Author::server);
  } catch (const std::exception& error) {
    log::warning("a request failed: {}", error.what());
    state->send(error_response(500, error.what()), Author::server);
  } catch (...) {
    state->send(error_response(500, "the request failed for an unknown reason"), Author::server);
  }
}

}  // namespace clary::net
