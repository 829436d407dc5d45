#include "platform/jobs/scheduler.h"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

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

std::vector<size_t> Ledger::admit_jobs(Resources capacity, std::vector<Resources> running,
                                       std::span<const Resources> waiting) {
  const std::scoped_lock lock(mutex_);
  jobs_gb_ = 0;
  for (const Resources& job : running) jobs_gb_ += job.memory_gb;
  running.push_back({0, others_gb_});
  std::vector<size_t> admitted = admit(capacity, running, waiting);
  for (const size_t index : admitted) jobs_gb_ += waiting[index].memory_gb;
  return admitted;
}

std::shared_ptr<void> Ledger::reserve_memory(Resources capacity, double memory_gb) {
  // In whole MiB, which add up without rounding.
  const Resources wanted{
      0,
      std::floor(1024 * std::min(memory_gb, capacity.memory_gb * (1 - most_memory_for_one_job) / 2)) / 1024};
  const std::scoped_lock lock(mutex_);
  // Jobs may fill the machine between them, but never keep endpoints out of the share that is left for them.
  const Resources used{0, std::min(jobs_gb_, most_memory_for_one_job * capacity.memory_gb) + others_gb_};
  if (admit(capacity, {&used, 1}, {&wanted, 1}).empty()) return nullptr;
  others_gb_ += wanted.memory_gb;
  return {this, [wanted](Ledger* ledger) {
            const std::scoped_lock release_lock(ledger->mutex_);
            ledger->others_gb_ -= wanted.memory_gb;
          }};
}

}  // namespace clary::platform
