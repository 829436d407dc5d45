#pragma once

#include "debug/profiler/profiler_rule.h"

namespace clary::debug::profiling {

using Samples = std::vector<Sample>;

// Judges each host's samples a window at a time, after the first `patience`. A job that ends before its
// first window is judged on what there is.
class WindowRule : public ProfilerRule {
 public:
  // Without a `usual_window`, a window lasts for the scan interval.
  WindowRule(RuleSettings& settings, size_t gpus_needed, double usual_window = 0);

  void add(const Profile& profile, const std::string& host, const Sample& sample) override;

 protected:
  // Its details continue a sentence that says when.
  virtual Verdict check(const std::string& host, const Samples& samples) = 0;

  size_t window_;

 private:
  void judge_window(const Profile& profile, const std::string& host, const Samples& samples);
  Verdict judge(const Profile& profile, bool has_ended) override;

  int64_t patience_;
  double scan_seconds_;
  size_t gpus_needed_;
  std::map<std::string, Samples> windows_;
  std::optional<Verdict> latest_;
};

}  // namespace clary::debug::profiling
