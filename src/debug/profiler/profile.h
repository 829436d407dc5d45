#pragma once

#include <deque>

#include "debug/profiler/layout.h"
#include "debug/profiler/statistics.h"
#include "debug/profiler/timeline.h"

// Times here are in seconds, and moments in seconds since 1970.
namespace clary::debug::profiling {

struct Sample {
  double time = 0;
  std::array<double, metric_count> values{};
  std::vector<GpuUse> gpus;
};

struct Step {
  Mode mode = Mode::train;
  int64_t number = 0;
  double start = 0;
  double duration = 0;
  std::array<double, phase_names.size()> phases{};
  // Negative if unknown.
  int loader_workers = -1;
  // Timing its operators slowed it.
  bool has_operators = false;

  double operator[](Phase phase) const { return phases.at(static_cast<size_t>(phase)); }
};

struct HostProfile {
  struct Gpu {
    Measure busy;
    Measure memory;
  };

  // Against the time since the job's start.
  std::array<Measure, metric_count> metrics;
  std::vector<Gpu> gpus;
  std::deque<Sample> latest;
};

struct ModeProfile {
  // Against the step's number.
  Measure duration;
  std::array<Measure, phase_names.size()> phases;

  double percent_in(size_t phase) const;
};

struct OperatorTotal {
  std::string name;
  std::string device;
  int64_t calls = 0;
  double duration = 0;
  double own_duration = 0;
};

// All that is known of a job, in bounded memory.
struct Profile {
  std::map<std::string, HostProfile> hosts;
  std::map<Mode, ModeProfile> modes;
  // By name and device.
  std::map<std::pair<std::string, std::string>, OperatorTotal> operators;
  std::optional<double> first_sample_time;
  double last_sample_time = 0;
  // Whether a process has begun a timeline.
  bool expects_steps = false;
  std::optional<double> first_step_time;
  double last_step_end = 0;
  // Of all modes.
  int64_t step_count = 0;
  int64_t steps_with_operators = 0;

  // False if there are too many hosts to keep this one.
  bool add(const std::string& host, const Sample& sample);
  void add(const Step& step);
  void add(const OperatorTotal& run);

  double sampled_seconds() const { return last_sample_time - first_sample_time.value_or(0); }
  // Of the first host; 0 if unknown.
  int core_count() const;
  // By their own time, longest first.
  std::vector<OperatorTotal> ranked_operators() const;
};

// As in "35 ms" or "2.5 min".
std::string duration_text(double seconds);
// As in "1.2 GB".
std::string bytes_text(double bytes);
// As in "1 core" or "2 cores".
std::string count_text(int64_t count, std::string_view noun);

}  // namespace clary::debug::profiling
