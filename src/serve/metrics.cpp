#include "serve/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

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
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

void Metrics::count_response(const std::string& model, int status) {
  families_->responses.Add({{"model", model}, {"code", std::to_string(status)}}).Increment();
}

void Metrics::time_answer(const std::string& model, double seconds) {
  static const Histogram::BucketBoundaries bounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                                  0.25,  0.5,    1,     2.5,  10,    60};
  families_->latency.Add({{"model", model}}, bounds).Observe(seconds);
}

void Metrics::count_batch(std::span<const models::Piece> pieces) {
  double tokens = 0;
  for (const models::Piece& piece : pieces) tokens += piece.sequence().length();
  families_->batch_tokens.Observe(tokens);
  families_->sequences.Increment(static_cast<double>(pieces.size()));
}

std::string Metrics::render(size_t queued_requests) {
  families_->queued.Set(static_cast<double>(queued_requests));
  return TextSerializer().Serialize(families_->registry.Collect());
}

}  // namespace clary::serve
