#pragma once

#include <span>
#include <string>
#include <vector>

#include "platform/settings.h"

namespace clary::platform {

// The machine, or what the settings allow of it.
Resources capacity_of(const Settings& settings);

// What a job reserves: its instances' total, capped by the machine less a quarter of its memory,
// which is left for what reserves no cores.
Resources reservation_for(const std::string& instance_type, int instance_count, const Settings& settings);

// The indices of the waiting requests to start now. Those with cores go strictly in order, and one
// always runs when no other does. Those without neither wait for them nor hold them up.
std::vector<size_t> admit(Resources capacity, std::span<const Resources> running,
                          std::span<const Resources> waiting);

}  // namespace clary::platform
