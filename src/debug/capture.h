#pragma once

#include "base/process.h"
#include "base/progress.h"
#include "debug/profiler/timeline.h"
#include "debug/recorder.h"

namespace clary::debug {

// All that one training process feeds: the recorder, the timeline and the sign of life.
class Capture {
 public:
  // Nothing if another process of the run is capturing.
  static std::unique_ptr<Capture> begin(const Settings& settings,
                                        std::span<const RuleConfig> quiet_rules = {},
                                        std::function<void(const Step&)> on_step = {});

  // Returns whether the step's operators are to be timed.
  bool begin_step(Mode mode, Microseconds start);

  Recorder recorder;
  // None if the run is not profiled.
  std::optional<Timeline> timeline;

 private:
  Capture(Descriptor lock, const Settings& settings, Plan plan, std::function<void(const Step&)> on_step);

  Descriptor lock_;
  fs::path progress_file_;
  std::optional<Stopwatch> since_progress_;
};

}  // namespace clary::debug
