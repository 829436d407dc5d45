#include "serve/handlers/worker.h"

#include <boost/algorithm/string/predicate.hpp>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "embedded_python.h"

namespace clary::serve {
namespace {

using namespace std::chrono_literals;
using Cause = WorkerLost::Cause;
using ThreeNumbers = std::array<uint32_t, 3>;

constexpr size_t block_bytes = 1 << 16;
constexpr size_t max_answer_bytes = size_t{1} << 30;

// The source travels with the settings, so that no file is left behind and none need be writable.
std::string greeting(json::object settings, int index) {
  settings["worker"] = index;
  // Each after those that it imports.
  settings["modules"] = json::array{json::array{"clary_context", embedded::clary_context},
                                    json::array{"clary_pytorch", embedded::clary_pytorch},
                                    json::array{"clary_huggingface", embedded::clary_huggingface},
                                    json::array{"clary_sagemaker", embedded::clary_sagemaker},
                                    json::array{"clary_torchserve", embedded::clary_torchserve},
                                    json::array{"clary_worker", embedded::clary_worker}};
  return to_json(settings) + "\n";
}

Command command_of(const Launch& launch, int threads, int socket) {
  Variables variables = launch.interpreter.variables;
  variables.emplace("OMP_NUM_THREADS", std::to_string(threads));
  variables.emplace("RAYON_NUM_THREADS", std::to_string(threads));
  return {.arguments = {launch.interpreter.python, "-c", embedded::bootstrap},
          .variables = variables,
          .folder = launch.folder,
          .descriptors = {{1, STDERR_FILENO}, {2, STDERR_FILENO}, {3, socket}}};
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

bool may_be_set(std::string_view name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  constexpr std::array<std::string_view, 4> ours{"Content-Length", "Transfer-Encoding", "Connection", "Date"};
  return !name.empty() && std::ranges::all_of(name, is_plain) &&
         std::ranges::none_of(ours, [&](std::string_view own) { return boost::iequals(own, name); });
}

}  // namespace

net::Response response_of(uint32_t status, std::string_view headers, std::string body) {
  if (status < 200 || status > 599)
    return net::error_response(500, fmt::format("the handler set the status {}", status));
  net::Response response{.status = static_cast<int>(status), .body = std::move(body)};
  while (!headers.empty()) {
    const std::string_view name = take_line(headers);
    std::string value(take_line(headers));
    std::ranges::replace_if(value, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
    if (name == "content-type") {
      response.content_type = std::move(value);
    } else if (may_be_set(name)) {
      response.headers.emplace_back(name, std::move(value));
    }
  }
  return response;
}

Worker::Channel::Channel() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Error("cannot make a socket for a worker: {}", std::strerror(errno));
  ours = Descriptor(ends[0]);
  theirs = Descriptor(ends[1]);
}

Worker::Worker(const Launch& launch, int index, int threads, std::function<bool()> cancelled)
    : process_(command_of(launch, threads, channel_.theirs.get())),
      cancelled_(std::move(cancelled)),
      greeting_(greeting(launch.settings, index)) {
  channel_.theirs = Descriptor();
}

std::string Worker::ending() const {
  // Not reaped, so that the Process still kills what it started.
  siginfo_t child{};
  if (waitid(P_PID, pid(), &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid == 0) return "";
  if (child.si_code == CLD_EXITED) return fmt::format("exited with code {}", child.si_status);
  return fmt::format(
      "was ended by signal {} ({})", child.si_status,
      child.si_status == SIGKILL ? "killed, perhaps for lack of memory" : strsignal(child.si_status));
}

void Worker::await_ready(double seconds) {
  set_deadline(seconds);
  send(std::exchange(greeting_, {}));
  const net::Response answer = receive_answer();
  if (answer.status != 200) throw InputError("{}", answer.body);
}

net::Response Worker::call(const net::Request& request, std::string_view fields, double seconds) {
  set_deadline(seconds);
  std::string message(sizeof(ThreeNumbers), '\0');
  for (const auto& [name, value] : request.headers)
    message.append(name).append("\n").append(value).append("\n");
  const ThreeNumbers sizes{static_cast<uint32_t>(message.size() - sizeof sizes),
                           static_cast<uint32_t>(fields.size()), static_cast<uint32_t>(request.body.size())};
  std::memcpy(message.data(), sizes.data(), sizeof sizes);
  message += fields;
  // A small request wakes the worker once, and a large one is not copied.
  const bool is_small = request.body.size() < block_bytes;
  if (is_small) message += request.body;
  try {
    send(message);
    if (!is_small) send(request.body);
    return receive_answer();
  } catch (const WorkerLost& loss) {
    if (loss.cause == Cause::timed_out) {
      // It logs where it is.
      process_.signal(SIGUSR1);
      std::this_thread::sleep_for(50ms);
    }
    throw;
  }
}

void Worker::finish() {
  shutdown(channel_.ours.get(), SHUT_RDWR);
  await_ending(2s);
}

void Worker::set_deadline(double seconds) {
  allowed_seconds_ = seconds;
  deadline_ =
      Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

void Worker::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::send(channel_.ours.get(), &bytes.front(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) throw_death(Cause::died_before_reading);
    count < 0 ? await(POLLOUT) : bytes.remove_prefix(count);
  }
}

// Until there are at least `size` bytes.
void Worker::receive(std::string& bytes, size_t size) {
  std::array<char, block_bytes> block;
  while (bytes.size() < size) {
    await(POLLIN);
    const ssize_t count = recv(channel_.ours.get(), block.data(), block.size(), MSG_DONTWAIT);
    // A socket is reset when it is closed with something unread.
    if (count <= 0) throw_death(count < 0 && errno == ECONNRESET ? Cause::died_before_reading : Cause::died);
    bytes.append(block.data(), count);
  }
}

net::Response Worker::receive_answer() {
  std::string bytes;
  ThreeNumbers numbers{};
  receive(bytes, sizeof numbers);
  std::memcpy(numbers.data(), bytes.data(), sizeof numbers);
  const auto [status, headers_size, body_size] = numbers;
  const size_t size = sizeof numbers + headers_size + body_size;
  if (size > max_answer_bytes) throw WorkerLost(Cause::died, "sent an answer of more than 1 GiB");
  bytes.reserve(size);
  receive(bytes, size);
  if (bytes.size() > size) throw WorkerLost(Cause::died, "sent more than its answer");
  const std::string headers = bytes.substr(sizeof numbers, headers_size);
  bytes.erase(0, size - body_size);
  return response_of(status, headers, std::move(bytes));
}

void Worker::await(short events) {
  for (pollfd socket{channel_.ours.get(), events, 0}; poll(&socket, 1, 100) <= 0;) {
    // A child that it forked may be keeping the socket open.
    if (!ending().empty()) throw_death(Cause::died);
    if (cancelled_()) throw WorkerLost(Cause::died, "was stopped");
    if (Clock::now() > deadline_)
      throw WorkerLost(Cause::timed_out, fmt::format("did not answer within {} s", allowed_seconds_));
  }
}

void Worker::await_ending(std::chrono::milliseconds limit) const {
  for (const auto end = Clock::now() + limit; ending().empty() && Clock::now() < end;)
    std::this_thread::sleep_for(2ms);
}

void Worker::throw_death(Cause cause) const {
  // Its descriptors close a moment before it can be waited for.
  await_ending(500ms);
  const std::string how = ending();
  throw WorkerLost(cause, how.empty() ? "closed its connection to the server" : how);
}

}  // namespace clary::serve
