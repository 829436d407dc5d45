#include "platform/jobs/scheduler.h"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>

#include "base/machine.h"

namespace clary::platform {
namespace {

constexpr double most_memory_for_one_job = 0.75;

// By the pattern of AWS's names, as in ml.m5.2xlarge. Any other name counts as a `large`.
Resources resources_of(const std::string& instance_type) {
  static const RE2 pattern(R"(ml\.([a-z])[^.]*\.(\d{0,3})xlarge)");
  std::string family = instance_type.starts_with("ml.") ? instance_type.substr(3, 1) : "";
  std::string multiple;
  const int cores = RE2::FullMatch(instance_type, pattern, &family, &multiple)
                        ? 4 * std::max(1, std::atoi(multiple.c_str()))
                        : 2;
  const int gigabytes_per_core = family == "c" ? 2 : family == "r" || family == "p" ? 8 : 4;
  return {cores, static_cast<double>(cores * gigabytes_per_core)};
}

}  // namespace

Resources capacity_of(const Settings& settings) {
  static const Resources machine{
      usable_cores(), static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / (1 << 30)};
  return {settings.cores.value_or(machine.cores), settings.memory_gb.value_or(machine.memory_gb)};
}

Resources reservation_for(const std::string& instance_type, int instance_count, const Settings& settings) {
  const auto configured = settings.instance_types.find(instance_type);
  const Resources each =
      configured != settings.instance_types.end() ? configured->second : resources_of(instance_type);
  const Resources capacity = capacity_of(settings);
  return {std::clamp(each.cores * instance_count, 1, capacity.cores),
          std::min(each.memory_gb * instance_count, most_memory_for_one_job * capacity.memory_gb)};
}

std::vector<size_t> admit(Resources capacity, std::span<const Resources> running,
                          std::span<const Resources> waiting) {
  Resources used;
  const auto use = [&](const Resources& request) {
    used = {used.cores + request.cores, used.memory_gb + request.memory_gb};
  };
  std::ranges::for_each(running, use);
  std::vector<size_t> admitted;
  bool queue_is_blocked = false;
  for (size_t index = 0; index < waiting.size(); ++index) {
    const Resources& request = waiting[index];
    const bool has_memory = used.memory_gb + request.memory_gb <= capacity.memory_gb;
    if (request.cores > 0)
      queue_is_blocked = queue_is_blocked ||
                         (used.cores > 0 && (!has_memory || used.cores + request.cores > capacity.cores));
    if (request.cores > 0 ? queue_is_blocked : !has_memory) continue;
    use(request);
    admitted.push_back(index);
  }
  return admitted;
}

}  // namespace clary::platform
