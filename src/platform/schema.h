#pragma once

#include <span>
#include <string>

namespace clary::platform {

// The SQL that takes the database from version N to N + 1. A released step never changes. A
// supervisor may outlive an upgrade, so a new step must leave the older statements working.
std::span<const std::string> migrations();

}  // namespace clary::platform
