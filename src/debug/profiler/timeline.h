#pragma once

#include <memory>

#include "base/json.h"
#include "debug/mode.h"

namespace clary::debug {

// Since 1970.
using Microseconds = int64_t;

Microseconds now_in_microseconds();

enum class Phase { data, forward, backward, optimizer };

inline constexpr std::array<std::string_view, 4> phase_names{"data", "forward", "backward", "optimizer"};

struct OperatorRun {
  std::string name;
  Microseconds start = 0;
  double duration = 0;
  // Without the operators that it called.
  double own_duration = 0;
  // Which line of the trace it goes on; negative for a GPU.
  int thread = 0;
};

// An InputError if a request's ProfilerConfig cannot be honoured.
void check_profiler_config(const json::object& profiler_config);

// Writes a training process's steps, their phases and their operators as Chrome traces.
class Timeline {
 public:
  // `folder` becomes profiler-output/framework.
  Timeline(const fs::path& folder, const json::object& profiler_config);
  // Ends the last step with its last phase, and writes what is left. Never throws.
  ~Timeline();

  // The step before ends here. Returns whether this one's operators are to be timed.
  bool begin_step(Mode mode, int64_t mode_step, Microseconds start);
  // Of the current step, which may have several of each.
  void add_phase(Phase phase, Microseconds start, Microseconds duration);
  // Of a step whose operators are timed. They may arrive after it has ended.
  void add_operator(OperatorRun run);
  // How many processes load the data; 0 if the training process does.
  void set_loader_workers(int count);

 private:
  class Writer;
  std::unique_ptr<Writer> writer_;
};

}  // namespace clary::debug
