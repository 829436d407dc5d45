#pragma once

#include <chrono>
#include <functional>

#include "base/json.h"
#include "net/http.h"
#include "serve/load_options.h"

namespace clary::serve {

// How to start one model's workers.
struct Launch {
  Interpreter interpreter;
  fs::path folder;
  // For python/handlers/clary_worker.py.
  json::object settings;
};

// The worker has died, hung or lost the thread of the conversation, and must be replaced.
class WorkerLost : public Error {
 public:
  enum class Cause { died, died_before_reading, timed_out };

  WorkerLost(Cause why, std::string_view message) : Error("{}", message), cause(why) {}

  Cause cause;
};

// One Python process, used from the thread that made it. They talk over a socket on its descriptor 3.
//
// The server first sends a line of JSON with the settings and the worker's source. Every later message is
// three 32-bit numbers and then bytes. Headers are names and values, joined by newlines.
//   request   the sizes of headers, fields and body; then those three
//   answer    a status, and the sizes of headers and body; then those two
// The first answer has the status 200, or else the reason why the handler did not load as its body.
class Worker {
 public:
  // `cancelled` is asked about every 100 ms of any wait.
  Worker(const Launch& launch, int index, int threads, std::function<bool()> cancelled);

  int pid() const { return process_.id(); }
  // How it ended, such as "exited with code 1". Empty while it runs.
  std::string ending() const;

  // An InputError with the user's traceback, or WorkerLost.
  void await_ready(double seconds);

  // `fields` is empty, or JSON that cuts the body into a form's values. Throws WorkerLost.
  net::Response call(const net::Request& request, std::string_view fields, double seconds);

  // Gives the script a moment to run its exit handlers.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;
  struct Channel {
    Channel();
    Descriptor ours;
    Descriptor theirs;
  };

  void set_deadline(double seconds);
  void send(std::string_view bytes);
  void receive(std::string& bytes, size_t size);
  net::Response receive_answer();
  void await(short events);
  void await_ending(std::chrono::milliseconds limit) const;
  [[noreturn]] void throw_death(WorkerLost::Cause cause) const;

  Channel channel_;
  Process process_;
  std::function<bool()> cancelled_;
  std::string greeting_;
  double allowed_seconds_ = 0;
  Clock::time_point deadline_;
};

// Leaves out what could break the response's framing.
net::Response response_of(uint32_t status, std::string_view headers, std::string body);

}  // namespace clary::serve
