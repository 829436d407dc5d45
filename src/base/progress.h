#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace clary {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Shows long work on standard error: a bar with the time left on a terminal, and a plain line
// every few seconds when piped. Work that ends quickly shows nothing.
class Progress {
 public:
  Progress(std::string title, int64_t total, int64_t already_done = 0);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void update(int64_t done, std::string_view detail = {});

 private:
  std::string title_;
  int64_t total_;
  int64_t already_done_;
  bool on_terminal_;
  Stopwatch running_;
  double shown_at_ = 0;
};

// "42s", "3m05s", "1h20m".
std::string format_duration(double seconds);

}  // namespace clary
