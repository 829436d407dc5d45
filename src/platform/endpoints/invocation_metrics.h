#pragma once

#include <mutex>

#include "platform/endpoints/recent_traffic.h"
#include "platform/logs/metric_store.h"

namespace clary::platform {

// CloudWatch's metrics for invocations, summed to the minute as AWS's are. Thread-safe.
class InvocationMetrics {
 public:
  struct Sample {
    // The model's own if it answered, or else what the caller got.
    int status = 200;
    // Negative if the request never reached the model.
    double model_seconds = -1;
    double total_seconds = 0;
    int instances = 1;
  };

  void count(const std::string& endpoint, const std::string& variant, const Sample& sample);
  // Stores what was counted since the last call.
  void flush(MetricStore& store);

  RecentTraffic recent;

 private:
  using Key = std::tuple<std::string, std::string, Milliseconds>;

  std::mutex mutex_;
  std::map<Key, std::map<std::string_view, Statistics>> minutes_;
};

}  // namespace clary::platform
