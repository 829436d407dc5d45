#include <algorithm>

#include "console/operations.h"
#include "platform/endpoints/endpoints.h"
#include "platform/fields.h"

namespace clary::console {
namespace {

using namespace platform;

json::object describe(const Traffic& traffic) {
  return {{"requests", traffic.requests},
          {"failures", traffic.failures},
          {"p50", 1000 * traffic.seconds_at(0.5)},
          {"p90", 1000 * traffic.seconds_at(0.9)},
          {"p99", 1000 * traffic.seconds_at(0.99)}};
}

}  // namespace

json::object traffic_of(const api::Call& call, Endpoints& endpoints) {
  const Milliseconds now = now_in_milliseconds();
  Traffic total;
  json::array periods;
  for (const auto& [start, traffic] :
       endpoints.traffic().of(Fields(call.input).required_text("endpoint"), now)) {
    total.add(traffic);
    json::object& period = periods.emplace_back(describe(traffic)).get_object();
    period["age"] = now / RecentTraffic::period - start / RecentTraffic::period;
    // The latest is not over.
    period["seconds"] =
        static_cast<double>(std::clamp<Milliseconds>(now - start, 1000, RecentTraffic::period)) / 1000;
  }
  return {{"total", describe(total)},
          {"periods", std::move(periods)},
          {"period_seconds", RecentTraffic::period / 1000}};
}

}  // namespace clary::console
