#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "base/files.h"

namespace clary {

// The cores this process may use: its affinity mask, capped by its cgroup's quota.
int usable_cores();

// The tightest CPU quota, in cores, on the cgroups in `membership` (the text of /proc/self/cgroup)
// and their ancestors under `mount`.
std::optional<double> cgroup_core_quota(std::string_view membership, const fs::path& mount);

// Zeroed memory on transparent huge pages, which costs nothing until it is touched.
std::shared_ptr<std::byte> map_huge_pages(size_t bytes);

}  // namespace clary
