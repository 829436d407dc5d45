#pragma once

#include <exception>
#include <functional>
#include <vector>

#include "base/time.h"
#include "net/http.h"
#include "serve/invocation.h"

namespace clary::serve {

struct Outcome {
  net::Response response;
  // In place of the response.
  std::exception_ptr failure;
  double queued_seconds = 0;
};

struct Call {
  net::Request request;
  // When true, the call may be dropped without `done`.
  std::function<bool()> abandoned;
  // Called on any thread. Must not throw, or own the backend.
  std::function<void(const Outcome&)> done;
};

struct WorkerState {
  int index;
  int pid;
  Milliseconds start_time;
  bool ready;
};

struct BackendState {
  // False when it cannot answer, and is failing to mend that.
  bool healthy = true;
  int wanted_workers = 1;
  std::vector<WorkerState> workers;
  // Waiting or running.
  size_t calls = 0;
  size_t max_calls = 0;
};

[[noreturn]] inline void refuse_overload() {
  throw RequestError(429, "the queue is full; try again shortly");
}

inline int status_of(const std::exception& error) {
  if (const auto* exact = dynamic_cast<const RequestError*>(&error)) return exact->status;
  return dynamic_cast<const InputError*>(&error) != nullptr ? 400 : 500;
}

// What answers one model's requests: the engine, or Python workers. Thread-safe.
class Backend {
 public:
  enum class Kind { engine, toolkit_handler, torchserve_handler };

  virtual ~Backend() = default;

  virtual Kind kind() const = 0;
  virtual bool answers(Dialect dialect) const = 0;
  virtual BackendState state() const = 0;

  // Throws for a call that it refuses: RequestError 429 when its queue is full.
  virtual void submit(Call call) = 0;

  // With `wait`, returns when that many workers are ready and the rest have ended; one that fails to
  // start is then an InputError, and the number stays as it was. Calls already accepted are answered.
  virtual void scale(int workers, bool wait) = 0;
};

}  // namespace clary::serve
