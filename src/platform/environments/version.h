#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clary::platform {

// {2, 1, 0}. A shorter one stands for all that start with it, and an empty one for any.
using Version = std::vector<int>;

// The leading numbers: "2.1.0+cpu" is {2, 1, 0}.
Version parse_version(std::string_view text);
std::string format_version(const Version& version);

bool satisfies(const Version& actual, const Version& wanted);

// Orders versions by how well they stand in for `wanted`: those that satisfy it, then the nearest
// minor release, and among equals the newest.
std::vector<int> distance_from(const Version& wanted, const Version& actual);

}  // namespace clary::platform
