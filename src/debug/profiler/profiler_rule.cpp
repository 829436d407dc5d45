#include "debug/profiler/profiler_rule.h"

#include <fmt/core.h>

#include <algorithm>

namespace clary::debug::profiling {

double RuleSettings::number(const std::string& name, double usual, double least, double most) {
  const double value = parameters.number(name, usual);
  if (value < least || value > most)
    parameters.fail(name, fmt::format("is {}, but must be from {} to {}", value, least, most));
  return in_force[name] = value;
}

void ProfilerRule::record(const Profile& profile, Verdict found) {
  if (found.status != Verdict::Status::issues_found || violations++ > 0) return;
  verdict = std::move(found);
  verdict.step = std::max<int64_t>(profile.step_count - 1, 0);
}

void ProfilerRule::update(const Profile& profile, bool has_ended) {
  if (violations > 0) return;
  Verdict found = judge(profile, has_ended);
  record(profile, found);
  if (violations == 0 && has_ended) verdict = std::move(found);
}

}  // namespace clary::debug::profiling
