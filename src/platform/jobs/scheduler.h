#pragma once

#include <memory>
#include <mutex>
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

// What jobs and endpoints have reserved between them. Thread-safe.
class Ledger {
 public:
  // As admit(), with `running` in place of the jobs that it knew of.
  std::vector<size_t> admit_jobs(Resources capacity, std::vector<Resources> running,
                                 std::span<const Resources> waiting);

  // Memory that is reserved until the result is dropped; null if there is no room. No request counts for
  // more than an eighth of the machine, so that an endpoint and its update fit beside any job.
  std::shared_ptr<void> reserve_memory(Resources capacity, double memory_gb);

 private:
  std::mutex mutex_;
  double jobs_gb_ = 0;
  double others_gb_ = 0;
};

}  // namespace clary::platform
