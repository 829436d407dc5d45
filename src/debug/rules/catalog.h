#pragma once

#include "debug/rules/rule.h"

namespace clary::debug {

// The name that stands for all of default_rules().
inline constexpr std::string_view all_checks = "DefaultChecks";

// Those that need no parameters and do not mistake a healthy run for a sick one.
std::vector<RuleConfig> default_rules();

// One rule, or several for DefaultChecks. An unknown name or parameter is an InputError.
std::vector<std::unique_ptr<Rule>> make_rules(const RuleConfig& config);

}  // namespace clary::debug
