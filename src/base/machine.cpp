#include "base/machine.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/error.h"

namespace clary {
namespace {

std::optional<double> quota_of(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

}  // namespace

std::optional<double> cgroup_core_quota(std::string_view membership, const fs::path& mount) {
  std::optional<double> tightest;
  std::istringstream lines{std::string(membership)};
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    // Version 2 has no controller names; version 1 mounts each set under its name.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_of(mount / controllers / group))
        tightest = std::min(*quota, tightest.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return tightest;
}

int usable_cores() {
  cpu_set_t mask;
  const int allowed = sched_getaffinity(0, sizeof mask, &mask) == 0
                          ? CPU_COUNT(&mask)
                          : static_cast<int>(std::thread::hardware_concurrency());
  std::ostringstream membership;
  membership << std::ifstream("/proc/self/cgroup").rdbuf();
  const double quota = cgroup_core_quota(membership.str(), "/sys/fs/cgroup").value_or(allowed);
  return std::max(1, std::min(allowed, static_cast<int>(std::ceil(quota))));
}

std::shared_ptr<std::byte> map_huge_pages(size_t bytes) {
  constexpr size_t huge_page = 2 << 20;
  const size_t mapped = bytes + huge_page;
  void* const base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw Error("out of memory: cannot allocate {} MB", bytes >> 20);
  madvise(base, mapped, MADV_HUGEPAGE);
  void* aligned = base;
  size_t space = mapped;
  std::align(huge_page, bytes, aligned, space);
  return {static_cast<std::byte*>(aligned), [=](std::byte*) { munmap(base, mapped); }};
}

}  // namespace clary
