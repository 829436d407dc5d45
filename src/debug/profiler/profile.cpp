#include "debug/profiler/profile.h"

#include <fmt/core.h>

#include <algorithm>

namespace clary::debug::profiling {
namespace {

constexpr size_t max_hosts = 64;
constexpr size_t max_latest_samples = 2000;
constexpr size_t max_operator_names = 5000;

std::string amount_text(double amount, std::string_view unit) {
  return fmt::format("{:.{}f} {}", amount, amount < 9.95 && amount >= 0.05 ? 1 : 0, unit);
}

}  // namespace

double ModeProfile::percent_in(size_t phase) const {
  const double total = duration.values.sum();
  return total > 0 ? std::min(100 * phases.at(phase).values.sum() / total, 100.0) : 0;
}

bool Profile::add(const std::string& host, const Sample& sample) {
  if (hosts.size() == max_hosts && !hosts.contains(host)) return false;
  if (!first_sample_time) first_sample_time = sample.time;
  last_sample_time = std::max(last_sample_time, sample.time);
  const double elapsed = std::max(sample.time - *first_sample_time, 0.0);
  HostProfile& profile = hosts[host];
  for (size_t metric = 0; metric < metric_count; ++metric)
    profile.metrics.at(metric).add(elapsed, sample.values.at(metric));
  profile.gpus.resize(std::max(profile.gpus.size(), sample.gpus.size()));
  for (size_t index = 0; index < sample.gpus.size(); ++index) {
    profile.gpus[index].busy.add(elapsed, sample.gpus[index].busy);
    profile.gpus[index].memory.add(elapsed, sample.gpus[index].memory);
  }
  profile.latest.push_back(sample);
  if (profile.latest.size() > max_latest_samples) profile.latest.pop_front();
  return true;
}

void Profile::add(const Step& step) {
  ++step_count;
  steps_with_operators += step.has_operators ? 1 : 0;
  if (!first_step_time) first_step_time = step.start;
  last_step_end = std::max(last_step_end, step.start + step.duration);
  ModeProfile& profile = modes[step.mode];
  const auto measure = [&](Measure& of, double seconds) {
    of.values.add(seconds);
    // The cost of timing operators would dwarf the rest of a chart.
    if (!step.has_operators) of.curve.add(static_cast<double>(step.number), seconds);
  };
  measure(profile.duration, step.duration);
  for (size_t phase = 0; phase < phase_names.size(); ++phase)
    measure(profile.phases.at(phase), step.phases.at(phase));
}

void Profile::add(const OperatorTotal& run) {
  const bool has_room = operators.size() < max_operator_names || operators.contains({run.name, run.device});
  const std::string name = has_room ? run.name : "(others)";
  OperatorTotal& total =
      operators.try_emplace({name, run.device}, OperatorTotal{name, run.device}).first->second;
  total.calls += run.calls;
  total.duration += run.duration;
  total.own_duration += run.own_duration;
}

int Profile::core_count() const {
  return hosts.empty() ? 0
                       : static_cast<int>(std::min(hosts.begin()->second.metrics[cores].values.max(), 1e6));
}

std::vector<OperatorTotal> Profile::ranked_operators() const {
  std::vector<OperatorTotal> ranked;
  ranked.reserve(operators.size());
  for (const auto& entry : operators) ranked.push_back(entry.second);
  std::ranges::stable_sort(ranked, std::greater(), &OperatorTotal::own_duration);
  return ranked;
}

std::string duration_text(double seconds) {
  if (seconds >= 7200) return amount_text(seconds / 3600, "h");
  if (seconds >= 120) return amount_text(seconds / 60, "min");
  if (seconds >= 1 || seconds == 0) return amount_text(seconds, "s");
  return seconds >= 1e-3 ? amount_text(seconds * 1e3, "ms") : amount_text(seconds * 1e6, "µs");
}

std::string bytes_text(double bytes) {
  return bytes >= 1e9 ? amount_text(bytes / 1e9, "GB") : amount_text(bytes / 1e6, "MB");
}

std::string count_text(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace clary::debug::profiling
