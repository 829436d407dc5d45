#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/time.h"

namespace clary::platform {

// Some invocations, with their times in a histogram.
class Traffic {
 public:
  void add(double seconds, bool has_failed);
  void add(const Traffic& other);
  // Within 3% of the time that this share of them did not exceed; 0 if there are none.
  double seconds_at(double share) const;

  int64_t requests = 0;
  int64_t failures = 0;

 private:
  std::map<int, int64_t> counts_by_bin_;
};

// Each endpoint's last hour, in memory, since CloudWatch's sums give no percentiles. Thread-safe.
class RecentTraffic {
 public:
  static constexpr Milliseconds period = 10'000;
  static constexpr Milliseconds span = 3'600'000;

  void count(const std::string& endpoint, Milliseconds now, double seconds, bool has_failed);
  // By the start of each period that had any.
  std::map<Milliseconds, Traffic> of(const std::string& endpoint, Milliseconds now);
  void forget(const std::string& endpoint);

 private:
  std::mutex mutex_;
  std::map<std::string, std::map<Milliseconds, Traffic>> periods_;
};

}  // namespace clary::platform
