#include "platform/endpoints/invocation_metrics.h"

#include <algorithm>

namespace clary::platform {

void InvocationMetrics::count(const std::string& endpoint, const std::string& variant, const Sample& sample) {
  const Milliseconds now = now_in_milliseconds();
  recent.count(endpoint, now, sample.total_seconds, sample.status / 100 != 2);
  Key key{endpoint, variant, now / 60'000 * 60'000};
  const std::scoped_lock lock(mutex_);
  std::map<std::string_view, Statistics>& minute = minutes_[std::move(key)];
  minute["Invocations"].add(1);
  minute["InvocationsPerInstance"].add(1.0 / std::max(1, sample.instances));
  minute["Invocation4XXErrors"].add(sample.status / 100 == 4 ? 1 : 0);
  minute["Invocation5XXErrors"].add(sample.status / 100 == 5 ? 1 : 0);
  minute["InvocationModelErrors"].add(sample.status / 100 == 2 ? 0 : 1);
  if (sample.model_seconds < 0) return;
  minute["ModelLatency"].add(1e6 * sample.model_seconds);
  minute["OverheadLatency"].add(1e6 * (sample.total_seconds - sample.model_seconds));
}

void InvocationMetrics::flush(MetricStore& store) {
  std::unique_lock lock(mutex_);
  const auto minutes = std::exchange(minutes_, {});
  lock.unlock();
  std::map<Series, Samples> samples;
  for (const auto& [key, metrics] : minutes) {
    const auto& [endpoint, variant, time] = key;
    for (const auto& [name, statistics] : metrics)
      samples[{"AWS/SageMaker", {{"EndpointName", endpoint}, {"VariantName", variant}}, std::string(name)}]
             [time] = statistics;
  }
  if (!samples.empty()) store.add(samples);
}

}  // namespace clary::platform
