#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "debug/profiler/profiler_rule.h"

namespace clary::debug::profiling {
namespace {

constexpr int warm_up_steps = 5;
constexpr size_t min_steps = 30;
// Outliers are counted among this many, so that rare ones never add up in a long job.
constexpr size_t window_steps = 1000;
constexpr int steps_between_checks = 100;
// However even the other steps are, a stall is at least this bad.
constexpr double min_stall_ratio = 3;
constexpr double min_stall_seconds = 0.02;

using Steps = std::deque<Step>;

template <class Value>
double median(const Steps& steps, Value value) {
  std::vector<double> values(steps.size());
  std::ranges::transform(steps, values.begin(), value);
  return quantile(std::move(values), 0.5);
}

Step typical_of(const Steps& steps) {
  Step typical{.duration = std::max(median(steps, [](const Step& step) { return step.duration; }), 1e-6)};
  for (size_t phase = 0; phase < phase_names.size(); ++phase)
    typical.phases.at(phase) = median(steps, [&](const Step& step) { return step.phases.at(phase); });
  return typical;
}

// A batch of long sequences slows both passes, and a stall only one.
double batch_weight(const Step& step, const Step& typical) {
  std::optional<double> weight;
  for (const Phase pass : {Phase::forward, Phase::backward}) {
    if (typical[pass] > 0) weight = std::min(step[pass] / typical[pass], weight.value_or(INFINITY));
  }
  return std::max(weight.value_or(1), 1.0);
}

// Nothing if most of the delay was in no phase.
std::optional<Phase> slow_phase(const Step& step, const Step& typical) {
  for (const Phase phase : {Phase::data, Phase::forward, Phase::backward, Phase::optimizer}) {
    if (step[phase] - typical[phase] > (step.duration - typical.duration) / 2) return phase;
  }
  return std::nullopt;
}

// Ends of epochs and checkpoints come at a fixed number of steps, and not in the model's own phases.
void drop_scheduled(std::vector<Step>& stalls, const Step& typical) {
  std::set<int64_t> pauses;
  for (const Step& step : stalls) {
    if (slow_phase(step, typical).value_or(Phase::data) == Phase::data) pauses.insert(step.number);
  }
  for (int64_t period = 3; pauses.size() > 3 && period < int64_t{window_steps} / 3; ++period) {
    std::set<int64_t> scheduled;
    for (const int64_t number : pauses) {
      if (pauses.contains(number + period) && pauses.contains(number + 2 * period) &&
          pauses.contains(number + 3 * period))
        scheduled.insert({number, number + period, number + 2 * period, number + 3 * period});
    }
    // Chance lines up a few among many.
    if (3 * scheduled.size() < pauses.size()) continue;
    std::erase_if(stalls, [&](const Step& step) { return scheduled.contains(step.number); });
  }
}

class StepOutlier : public ProfilerRule {
 public:
  explicit StepOutlier(RuleSettings& settings)
      : deviations_(settings.number("stddev", 3)), limit_(settings.number("n_outliers", 10)) {
    settings.scan_seconds();
    if (settings.parameters.has("mode")) mode_ = mode_named(settings.parameters.text("mode"));
  }

  void add(const Profile& profile, const Step& step) override {
    // A step is kept once the next is known. Those beside a change of mode hold the work between epochs.
    const bool follows_on = previous_ && previous_->mode == step.mode && !previous_->has_operators;
    const bool is_wanted = mode_ == Mode::global || mode_ == step.mode;
    if (follows_on && previous_follows_on_ && is_wanted && !step.has_operators &&
        profile.modes.at(step.mode).duration.values.count() > warm_up_steps + 1) {
      Steps& steps = windows_[step.mode];
      steps.push_back(*previous_);
      if (steps.size() > window_steps) steps.pop_front();
      if (++datapoints % steps_between_checks == 0 && steps.size() >= min_steps)
        record(profile, check(steps));
    }
    previous_ = step;
    previous_follows_on_ = follows_on;
  }

 private:
  Verdict check(const Steps& steps) const {
    const Step typical = typical_of(steps);
    // Of the logarithms and from medians, as step times are skewed and outliers must not hide themselves.
    const double deviation = 1.4826 * median(steps, [&](const Step& step) {
                               return std::abs(std::log(std::max(step.duration, 1e-6) / typical.duration));
                             });
    std::vector<Step> stalls;
    for (const Step& step : steps) {
      const double expected = typical.duration * batch_weight(step, typical);
      if (step.duration > std::max({typical.duration * std::exp(deviations_ * deviation),
                                    min_stall_ratio * expected, expected + min_stall_seconds}))
        stalls.push_back(step);
    }
    drop_scheduled(stalls, typical);
    const std::string details =
        fmt::format("{} of {} {} steps took far longer than the usual {} (the limit is {}).",
                    stalls.empty() ? "None" : std::to_string(stalls.size()), steps.size(),
                    name_of(steps.back().mode), duration_text(typical.duration), limit_);
    if (static_cast<double>(stalls.size()) <= limit_) return passed(details);
    const Step worst = std::ranges::max(stalls, {}, &Step::duration);
    const std::optional<Phase> phase = slow_phase(worst, typical);
    return issue(
        fmt::format("{} Step {} took {}{}.", details, worst.number, duration_text(worst.duration),
                    phase
                        ? fmt::format(", mostly in its {} phase", phase_names.at(static_cast<size_t>(*phase)))
                        : ""),
        phase == Phase::data
            ? "Some batches are slow to load. Look for large or remote files, and add loader workers."
            : "Look for logging, saving, garbage collection or recompilation in those steps, and for other "
              "programs on the machine.");
  }

  Verdict judge(const Profile& profile, bool has_ended) override {
    if (!has_ended) return {};
    if (profile.step_count == 0) return not_judged(no_steps);
    std::optional<Verdict> result;
    for (const auto& [mode, steps] : windows_) {
      if (steps.size() < min_steps) continue;
      const Verdict found = check(steps);
      if (!result || found.status == Verdict::Status::issues_found) result = found;
    }
    return result.value_or(not_judged(
        fmt::format("The job was too short: {} steps of one mode are needed, besides those that warm up or "
                    "end an epoch.",
                    min_steps)));
  }

  double deviations_, limit_;
  Mode mode_ = Mode::global;
  std::map<Mode, Steps> windows_;
  std::optional<Step> previous_;
  bool previous_follows_on_ = false;
};

}  // namespace

std::unique_ptr<ProfilerRule> make_step_outlier(RuleSettings& settings) {
  return make_rule<StepOutlier>(settings);
}

}  // namespace clary::debug::profiling
