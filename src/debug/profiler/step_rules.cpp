#include <fmt/core.h>

#include <algorithm>

#include "debug/profiler/profiler_rule.h"

namespace clary::debug::profiling {
namespace {

// Too few workers is a fault only when training waits for them.
class Dataloader : public ProfilerRule {
 public:
  explicit Dataloader(RuleSettings& settings)
      : few_(settings.number("min_threshold", 70)),
        many_(settings.number("max_threshold", 200)),
        limit_(settings.percent("wait_threshold", 30)),
        scan_seconds_(settings.scan_seconds()) {}

  void add(const Profile& profile, const Step& step) override {
    if (step.mode != Mode::train || step.has_operators) return;
    workers_ = step.loader_workers;
    if (++seen_ <= warm_up_steps) return;
    ++datapoints;
    for (Totals* totals : {&all_, &window_}) {
      ++totals->steps;
      totals->duration += step.duration;
      totals->waited += std::min(step[Phase::data], step.duration);
    }
    if (window_.steps >= min_steps && window_.duration >= scan_seconds_)
      record(profile, check(profile, std::exchange(window_, {})));
  }

 private:
  static constexpr int warm_up_steps = 2;
  static constexpr int min_steps = 10;

  struct Totals {
    int64_t steps = 0;
    double duration = 0;
    double waited = 0;
  };

  Verdict check(const Profile& profile, const Totals& totals) const {
    const int core_count = profile.core_count();
    const std::string staff = workers_ >= 0 && core_count > 0
                                  ? fmt::format(" The loader has {} for {}.", count_text(workers_, "worker"),
                                                count_text(core_count, "core"))
                                  : "";
    if (core_count > 0 && 100.0 * workers_ > many_ * core_count)
      return issue(
          fmt::format("More than {}% as many processes load data as there are cores.{}", many_, staff),
          fmt::format("They compete with training and with each other. Set num_workers to {} or fewer.",
                      core_count));
    if (totals.waited == 0) return not_judged("The time spent waiting for data was not recorded.");
    const auto steps = static_cast<double>(totals.steps);
    const double share = 100 * totals.waited / totals.duration;
    const std::string details = fmt::format(
        "Training waited for data for {:.0f}% of the time: {} of each {} step, over {} steps.{}", share,
        duration_text(totals.waited / steps), duration_text(totals.duration / steps), totals.steps, staff);
    if (share <= limit_) return passed(details);
    // Any loader is a large share of a tiny model's step.
    if (totals.waited < 5 && totals.waited / steps < 0.005)
      return passed(fmt::format("{} That is only {} in all.", details, duration_text(totals.waited)));
    const bool has_few = workers_ == 0 || (workers_ > 0 && 100.0 * workers_ < few_ * core_count);
    return issue(
        details,
        fmt::format("{}okenize, decode or resize the data once, before training, and keep it in "
                    "memory or on a local disk.",
                    has_few ? "Raise the loader's num_workers, with persistent_workers=True. Or t" : "T"));
  }

  Verdict judge(const Profile& profile, bool has_ended) override {
    if (!has_ended) return {};
    if (seen_ == 0) return not_judged(no_steps);
    if (all_.steps < min_steps)
      return not_judged(fmt::format("The job was too short: it had {}, and {} are needed.",
                                    count_text(seen_, "training step"), min_steps + warm_up_steps));
    return check(profile, all_);
  }

  double few_, many_, limit_, scan_seconds_;
  int workers_ = -1;
  int64_t seen_ = 0;
  Totals all_, window_;
};

class MaxInitializationTime : public ProfilerRule {
 public:
  explicit MaxInitializationTime(RuleSettings& settings) : limit_(60 * settings.number("threshold", 20)) {
    settings.scan_seconds();
  }

 private:
  Verdict judge(const Profile& profile, bool) override {
    if (!profile.first_sample_time) return not_judged(no_samples);
    const bool has_begun = profile.first_step_time.has_value();
    const double waited = std::max(
        profile.first_step_time.value_or(profile.last_sample_time) - *profile.first_sample_time, 0.0);
    // A script whose steps cannot be seen may well be training.
    if (!has_begun && (!profile.expects_steps || waited <= limit_)) return not_judged(no_steps);
    datapoints = 1;
    const std::string details = fmt::format("{} {} after the job's start (the limit is {}).",
                                            has_begun ? "The first step began" : "No step had begun",
                                            duration_text(waited), duration_text(limit_));
    if (waited <= limit_) return passed(details);
    return issue(details,
                 "Install packages, download models and prepare the data beforehand, and keep the results.");
  }

  double limit_;
};

class OverallFrameworkMetrics : public ProfilerRule {
 public:
  explicit OverallFrameworkMetrics(RuleSettings& settings) { settings.scan_seconds(); }

  void add(const Profile&, const Step&) override { ++datapoints; }

 private:
  Verdict judge(const Profile& profile, bool) override {
    if (profile.modes.empty()) return not_judged(no_steps);
    const auto& [mode, steps] = *profile.modes.begin();
    std::string phases;
    for (size_t phase = 0; phase < phase_names.size(); ++phase) {
      if (steps.percent_in(phase) > 0)
        phases += fmt::format("{} {} {:.0f}%", phases.empty() ? ":" : ",", phase_names.at(phase),
                              steps.percent_in(phase));
    }
    return passed(fmt::format("{} in {} mode took {} on average{}.",
                              count_text(steps.duration.values.count(), "step"), name_of(mode),
                              duration_text(steps.duration.values.mean()), phases));
  }
};

}  // namespace

RuleMakers step_rules() {
  return {{"Dataloader", make_rule<Dataloader>},
          {"MaxInitializationTime", make_rule<MaxInitializationTime>},
          {"OverallFrameworkMetrics", make_rule<OverallFrameworkMetrics>},
          {"StepOutlier", make_step_outlier}};
}

}  // namespace clary::debug::profiling
