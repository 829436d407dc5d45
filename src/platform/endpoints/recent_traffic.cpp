#include "platform/endpoints/recent_traffic.h"

#include <algorithm>
#include <cmath>

namespace clary::platform {
namespace {

constexpr double bins_per_doubling = 12;

}  // namespace

void Traffic::add(double seconds, bool has_failed) {
  ++requests;
  failures += has_failed ? 1 : 0;
  ++counts_by_bin_[static_cast<int>(std::lround(bins_per_doubling * std::log2(std::max(seconds, 1e-6))))];
}

void Traffic::add(const Traffic& other) {
  requests += other.requests;
  failures += other.failures;
  for (const auto& [bin, count] : other.counts_by_bin_) counts_by_bin_[bin] += count;
}

double Traffic::seconds_at(double share) const {
  int64_t seen = 0;
  for (const auto& [bin, count] : counts_by_bin_) {
    seen += count;
    if (static_cast<double>(seen) >= share * static_cast<double>(requests))
      return std::exp2(bin / bins_per_doubling);
  }
  return 0;
}

void RecentTraffic::count(const std::string& endpoint, Milliseconds now, double seconds, bool has_failed) {
  const std::scoped_lock lock(mutex_);
  std::map<Milliseconds, Traffic>& periods = periods_[endpoint];
  periods.erase(periods.begin(), periods.lower_bound(now - span));
  periods[now / period * period].add(seconds, has_failed);
}

std::map<Milliseconds, Traffic> RecentTraffic::of(const std::string& endpoint, Milliseconds now) {
  const std::scoped_lock lock(mutex_);
  const auto found = periods_.find(endpoint);
  if (found == periods_.end()) return {};
  return {found->second.lower_bound(now - span), found->second.end()};
}

void RecentTraffic::forget(const std::string& endpoint) {
  const std::scoped_lock lock(mutex_);
  periods_.erase(endpoint);
}

}  // namespace clary::platform
