#include "debug/profiler/window_rule.h"

#include <fmt/core.h>

#include <algorithm>

namespace clary::debug::profiling {
namespace {

constexpr size_t min_samples = 10;
constexpr double min_seconds = 4;
constexpr size_t max_window = 100'000;

double span_of(const Samples& samples) { return samples.back().time - samples.front().time; }

// Those taken while it trained or, if that is unknown, all but the first fifth.
Samples steady_samples(const Profile& profile, const HostProfile& host) {
  const bool has_steps = profile.step_count > 0;
  const double start =
      has_steps ? *profile.first_step_time : *profile.first_sample_time + profile.sampled_seconds() / 5;
  Samples samples;
  for (const Sample& sample : host.latest) {
    if (sample.time > start && (!has_steps || sample.time <= profile.last_step_end))
      samples.push_back(sample);
  }
  return samples;
}

}  // namespace

WindowRule::WindowRule(RuleSettings& settings, size_t gpus_needed, double usual_window)
    : window_(usual_window > 0 ? static_cast<size_t>(settings.number("window", usual_window, 1, max_window))
                               : 0),
      patience_(static_cast<int64_t>(settings.number("patience", 1000))),
      scan_seconds_(settings.scan_seconds()),
      gpus_needed_(gpus_needed) {}

void WindowRule::add(const Profile& profile, const std::string& host, const Sample& sample) {
  if (sample.gpus.size() < gpus_needed_ || profile.hosts.at(host).metrics[cores].values.count() <= patience_)
    return;
  // Idling before the first step is MaxInitializationTime's to judge.
  if (profile.first_step_time ? sample.time < *profile.first_step_time : profile.expects_steps) return;
  Samples& samples = windows_[host];
  samples.push_back(sample);
  const bool is_full = window_ > 0 ? samples.size() == window_
                                   : samples.size() >= min_samples && span_of(samples) >= scan_seconds_;
  if (is_full || samples.size() == max_window) judge_window(profile, host, std::exchange(samples, {}));
}

void WindowRule::judge_window(const Profile& profile, const std::string& host, const Samples& samples) {
  datapoints += std::ssize(samples);
  latest_ = check(host, samples);
  latest_->details =
      fmt::format("From {} to {} into the job{}, {}",
                  duration_text(std::max(samples.front().time - *profile.first_sample_time, 0.0)),
                  duration_text(std::max(samples.back().time - *profile.first_sample_time, 0.0)),
                  profile.hosts.size() > 1 ? " on " + host : "", latest_->details);
  record(profile, *latest_);
}

Verdict WindowRule::judge(const Profile& profile, bool has_ended) {
  if (!has_ended) return {};
  if (latest_) return *latest_;
  if (profile.hosts.empty()) return not_judged(no_samples);
  size_t gpus = 0, most_samples = 0;
  for (const auto& [host_name, host] : profile.hosts) {
    const Samples samples = steady_samples(profile, host);
    gpus = std::max(gpus, host.gpus.size());
    most_samples = std::max(most_samples, samples.size());
    if (host.gpus.size() >= gpus_needed_ && samples.size() >= min_samples && span_of(samples) >= min_seconds)
      judge_window(profile, host_name, samples);
  }
  if (gpus < gpus_needed_)
    return not_judged(gpus == 0 ? "It does not apply, as no GPU was found."
                                : "It does not apply to a single GPU.");
  return latest_.value_or(not_judged(
      fmt::format("The job was too short: it trained for {}, and {} over at least {} s are needed.",
                  count_text(static_cast<int64_t>(most_samples), "sample"), min_samples, min_seconds)));
}

}  // namespace clary::debug::profiling
