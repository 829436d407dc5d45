#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace clary::platform {

// Takes a step again and again on a thread of its own. Each says how long to wait for the next. One
// that fails, as on a full disk, is logged once and tried again.
class Loop {
 public:
  using Pause = std::chrono::microseconds;

  explicit Loop(std::function<Pause()> step, Pause after_failure = std::chrono::milliseconds(50));

  // Ends the wait. Thread-safe.
  void wake();
  // Waits for the step in progress, and takes no more.
  void stop() { thread_ = {}; }

 private:
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool has_news_ = false;
  std::jthread thread_;
};

}  // namespace clary::platform
