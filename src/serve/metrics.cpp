#include "serve/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <sys/utsname.h>

#include "serve/host_usage.h"

namespace clary::serve {

using namespace prometheus;

struct Metrics::Families {
  Registry registry;
  Family<Counter>& responses =
      BuildCounter().Name("clary_requests_total").Help("Invocations, by model and status").Register(registry);
  Family<Histogram>& latency =
      BuildHistogram().Name("clary_request_seconds").Help("Time to a successful answer").Register(registry);
  Histogram& batch_tokens =
      BuildHistogram()
          .Name("clary_batch_tokens")
          .Help("Tokens in each batch")
          .Register(registry)
          .Add({}, Histogram::BucketBoundaries{16, 32, 64, 128, 256, 512, 1024, 2048, 4096});
  Counter& sequences =
      BuildCounter().Name("clary_sequences_total").Help("Texts and windows run").Register(registry).Add({});
  Gauge& queued = BuildGauge()
                      .Name("clary_queued_requests")
                      .Help("Requests waiting or running")
                      .Register(registry)
                      .Add({});

  Family<Counter>& counter(const char* name, const char* help) {
    return BuildCounter().Name(name).Help(help).Register(registry);
  }

  std::string host = [] {
    utsname system{};
    uname(&system);
    return std::string(system.nodename);
  }();
  Labels host_labels{{"Level", "Host"}, {"Hostname", host}};
  Counter& successes = counter("Requests2XX", "Responses from 200 to 399").Add(host_labels);
  Counter& client_errors = counter("Requests4XX", "Responses from 400 to 499").Add(host_labels);
  Counter& server_errors = counter("Requests5XX", "Responses from 500 up").Add(host_labels);
  Family<Counter>& inferences = counter("ts_inference_requests_total", "Invocations that a model accepted");
  Family<Counter>& inference_time = counter("ts_inference_latency_microseconds", "Their total time");
  Family<Counter>& queue_time = counter("ts_queue_latency_microseconds", "Their total time in the queue");
  HostUsage host_usage;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

void Metrics::count_response(int status) {
  (status < 400   ? families_->successes
   : status < 500 ? families_->client_errors
                  : families_->server_errors)
      .Increment();
}

void Metrics::count_invocation(const std::string& model, int status) {
  families_->responses.Add({{"model", model}, {"code", std::to_string(status)}}).Increment();
}

void Metrics::time_invocation(const Timing& timing) {
  static const Histogram::BucketBoundaries bounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                                  0.25,  0.5,    1,     2.5,  10,    60};
  if (timing.status == 200) families_->latency.Add({{"model", timing.model}}, bounds).Observe(timing.seconds);
  const Labels labels{{"model_name", timing.model},
                      {"model_version", timing.version.empty() ? "default" : timing.version},
                      {"hostname", families_->host}};
  families_->inferences.Add(labels).Increment();
  families_->inference_time.Add(labels).Increment(timing.seconds * 1e6);
  families_->queue_time.Add(labels).Increment(timing.queued_seconds * 1e6);
}

void Metrics::count_batch(std::span<const models::Piece> pieces) {
  double tokens = 0;
  for (const models::Piece& piece : pieces) tokens += piece.sequence().length();
  families_->batch_tokens.Observe(tokens);
  families_->sequences.Increment(static_cast<double>(pieces.size()));
}

std::string Metrics::render(size_t queued_requests) {
  families_->queued.Set(static_cast<double>(queued_requests));
  for (const auto& [name, value] : families_->host_usage.measure())
    BuildGauge()
        .Name(name)
        .Help("Of the whole machine")
        .Register(families_->registry)
        .Add(families_->host_labels)
        .Set(value);
  return TextSerializer().Serialize(families_->registry.Collect());
}

}  // namespace clary::serve
