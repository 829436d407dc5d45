#pragma once

#include "debug/profiler/timeline.h"

namespace clary::debug::profiling {

// The steps whose operators are timed.
class OperatorRange {
 public:
  OperatorRange() = default;
  // From a dict such as DetailedProfilingConfig's.
  OperatorRange(const std::string& name, const std::string& literal);

  // To be asked once about each step, in order.
  bool includes(Mode mode, int64_t mode_step, Microseconds start);

 private:
  // In training steps, or in seconds since 1970. Without a start, it begins with the first step.
  std::optional<double> start_;
  double length_ = 0;
  bool is_in_seconds_ = false;
  bool has_begun_ = false;
};

// What a ProfilerConfig asks of a Timeline. A fault is an InputError.
struct TraceSettings {
  explicit TraceSettings(const json::object& profiler_config);

  OperatorRange operators;
  double max_file_bytes = 4 << 20;
  double max_file_seconds = 60;
};

}  // namespace clary::debug::profiling
