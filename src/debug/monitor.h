#pragma once

#include "base/progress.h"
#include "debug/judge.h"
#include "debug/profiler/profiler.h"
#include "debug/trial_reader.h"

namespace clary::debug {

// Adds a step's losses to the curves of a report.
void trace_losses(const Step& step, RunSummary& run);

// Watches a run from outside: samples its processes, judges its files and writes its reports.
class Monitor {
 public:
  explicit Monitor(Settings settings);

  // Returns how long to wait before the next call.
  std::chrono::milliseconds update(bool has_ended);
  // In the order of the settings' rules.
  std::vector<Verdict> verdicts() const;

 private:
  void write_reports(bool has_ended);

  Settings settings_;
  TrialReader reader_;
  std::vector<Judge> judges_;
  std::optional<Sampler> sampler_;
  double sample_seconds_ = 0.5;
  // Made only if someone will read what it finds.
  std::optional<Profiler> profiler_;
  RunSummary run_;
  Stopwatch age_;
  Stopwatch since_sample_;
  Stopwatch since_progress_;
  fs::file_time_type last_progress_;
  double next_report_ = 1;
};

// The body of `clary monitor`. It prints a JSON line, a verdict with its rule's "index", whenever one
// changes. The end of standard input says that the run has ended.
void run_monitor(const fs::path& settings_file);

}  // namespace clary::debug
