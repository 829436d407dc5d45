#pragma once

#include <memory>

#include "base/files.h"
#include "debug/rule_config.h"

namespace clary::debug {

inline constexpr std::string_view report_rule = "ProfilerReport";

bool is_profiler_rule(std::string_view rule);
// An InputError if its parameters are wrong.
void check_profiler_rule(const RuleConfig& config);

// What a report shows besides the profile.
struct RunSummary {
  struct Point {
    int64_t step = 0;
    double value = 0;
  };

  std::string name;
  bool has_ended = false;
  // Titles and values, such as the instance type.
  std::vector<std::pair<std::string, std::string>> facts;
  // Of the debugger's rules, by their names.
  std::vector<std::pair<std::string, Verdict>> verdicts;
  // By the training step. At most a few thousand points each.
  std::vector<Point> training_loss;
  std::vector<Point> validation_loss;
};

// Follows the files of a Sampler and a Timeline as they grow, in bounded memory, and judges them. A
// file that is missing or damaged costs only its own data.
class Profiler {
 public:
  // A report judges every rule: as a ProfilerReport among `rules` sets it, else as `rules` do, else by
  // default.
  Profiler(const fs::path& system_folder, const fs::path& framework_folder,
           const std::vector<RuleConfig>& rules);
  ~Profiler();

  // Reads what is new. Once the job has ended, no verdict stays in progress.
  void update(bool has_ended);
  // In the order of `rules`. A ProfilerReport's stays in progress until the end.
  std::vector<Verdict> verdicts() const;

  // One self-contained page.
  std::string report_page(const RunSummary& run) const;
  // profiler-report.html and profiler-reports/RULE.json, each whole or not at all.
  void write_report(const fs::path& folder, const RunSummary& run) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace clary::debug
