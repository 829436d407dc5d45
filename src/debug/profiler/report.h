#pragma once

#include "debug/profiler/profile.h"
#include "debug/profiler/profiler.h"

namespace clary::debug::profiling {

// `verdicts` are those of the profiler's rules, by their names.
std::string render_report(const RunSummary& run, const Profile& profile,
                          std::vector<std::pair<std::string, Verdict>> verdicts);

// The report's sections of charts and tables.
std::string loss_section(const RunSummary& run);
std::string step_section(const Profile& profile);
std::string system_section(const Profile& profile);
std::string operator_section(const Profile& profile);

}  // namespace clary::debug::profiling
