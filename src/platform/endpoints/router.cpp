#include "platform/endpoints/router.h"

#include <random>

#include "base/log.h"
#include "base/unicode.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;
using Ending = net::SocketResult::Kind;
using State = Instance::State;

constexpr int max_requests_per_instance = 256;
constexpr int max_requests_per_endpoint = 1024;
// Of all endpoints together. Small bodies are outside it, so that large ones cannot lock them out.
constexpr size_t max_bytes_in_flight = size_t{256} << 20;
constexpr size_t uncharged_bytes = 65536;

ServiceError overload() {
  return {429, "ThrottlingException", "The endpoint has too many requests waiting; try again shortly"};
}

// Among those that can answer now, if any can.
const Variant& choose_by_weight(const Fleet& fleet) {
  thread_local std::mt19937_64 generator(std::random_device{}());
  for (const State wanted : {State::ready, State::starting, State::failed}) {
    const Variant* chosen = nullptr;
    double total = 0;
    for (const Variant& variant : fleet.variants) {
      if (variant.spec.weight == 0 || variant.count(wanted) == 0) continue;
      total += variant.spec.weight;
      if (chosen == nullptr || std::uniform_real_distribution(0.0, total)(generator) < variant.spec.weight)
        chosen = &variant;
    }
    if (chosen != nullptr) return *chosen;
  }
  // States changed between the looks.
  return *std::ranges::max_element(fleet.variants, {},
                                   [](const Variant& variant) { return variant.spec.weight; });
}

const Variant& choose_variant(const Fleet& fleet, const Invocation& invocation) {
  if (invocation.variant.empty()) return choose_by_weight(fleet);
  for (const Variant& variant : fleet.variants) {
    if (variant.spec.name == invocation.variant) return variant;
  }
  throw ServiceError(400, "ValidationError", "Variant {} not found for endpoint {}.", invocation.variant,
                     invocation.endpoint);
}

// Equals take turns. Null if none is ready.
Lease least_busy(const Variant& variant) {
  static std::atomic<size_t> turns;
  const size_t first = variant.instances.size() > 1 ? turns++ : 0;
  Lease best;
  for (size_t offset = 0; offset < variant.instances.size(); ++offset) {
    const Lease& instance = variant.instances[(first + offset) % variant.instances.size()];
    if (instance->state() == State::ready &&
        (!best || instance->requests_in_flight < best->requests_in_flight))
      best = instance;
  }
  return best;
}

}  // namespace

ModelError::ModelError(const net::SocketResult& result, const net::SocketCall& call,
                       const std::string& endpoint, const std::string& log_stream)
    : ServiceError(424, "ModelError", "{}. See `clary endpoints logs {}` for more information.",
                   describe_model_error(result, call), endpoint),
      original_status(result.kind == Ending::answered ? result.response.status : 0),
      original_message(to_valid_utf8(result.response.body.substr(0, uncharged_bytes))),
      log_stream_arn(fmt::format("arn:aws:logs:{}:{}:log-group:{}:log-stream:{}", region, account_id,
                                 endpoint_log_group(endpoint), log_stream)) {}

struct Router::Flight {
  Flight(Invocation given, std::atomic<size_t>& all_bytes)
      : invocation(std::move(given)), bytes_in_flight(all_bytes) {
    if (const size_t size = invocation.call.request.body.size(); size > uncharged_bytes)
      bytes_in_flight += charge = size;
  }
  ~Flight() {
    bytes_in_flight -= charge;
    if (load) --*load;
  }

  Invocation invocation;
  std::atomic<size_t>& bytes_in_flight;
  size_t charge = 0;
  std::shared_ptr<std::atomic<int>> load;
  std::string variant;
  int instances = 0;
  Stopwatch age;
};

Router::Router(MetricStore& store)
    : store_(store),
      retrying_([this] { return retry_held(); }),
      flushing_(
          [this] {
            metrics_.flush(store_);
            return 1s;
          },
          1s) {}

Router::~Router() {
  try {
    metrics_.flush(store_);
  } catch (const std::exception& error) {
    log::warning("{}", error.what());
  }
}

void Router::set_route(const std::string& endpoint, std::shared_ptr<const Fleet> fleet,
                       const std::string& absence) {
  const std::scoped_lock lock(mutex_);
  Route& route = routes_[endpoint];
  route.fleet = std::move(fleet);
  route.absence = absence;
}

void Router::remove_route(const std::string& endpoint) {
  traffic().forget(endpoint);
  const std::scoped_lock lock(mutex_);
  routes_.erase(endpoint);
}

Router::Route Router::route_to(const std::string& endpoint) {
  const std::scoped_lock lock(mutex_);
  const auto found = routes_.find(endpoint);
  if (found == routes_.end())
    throw ServiceError(400, "ValidationError", "Endpoint {} of account {} not found.", endpoint, account_id);
  if (!found->second.fleet)
    throw ServiceError(400, "ValidationError", "Endpoint {} is not in service: {}", endpoint,
                       found->second.absence);
  return found->second;
}

void Router::invoke(Invocation invocation) {
  dispatch(std::make_shared<Flight>(std::move(invocation), bytes_in_flight_));
}

void Router::dispatch(const std::shared_ptr<Flight>& flight) {
  const Invocation& invocation = flight->invocation;
  try {
    const Route route = route_to(invocation.endpoint);
    const Variant& variant = choose_variant(*route.fleet, invocation);
    flight->variant = variant.spec.name;
    flight->instances = variant.spec.instance_count;
    if (!flight->load) {
      flight->load = route.load;
      if (++*route.load > max_requests_per_endpoint ||
          (flight->charge > 0 && bytes_in_flight_ > max_bytes_in_flight))
        throw overload();
    }
    if (invocation.call.abandoned() ||
        std::chrono::duration<double>(flight->age.seconds()) > invocation.call.timeout)
      throw ServiceError(503, "ServiceUnavailable", "The model of endpoint {} is starting; try again shortly",
                         invocation.endpoint);
    const Lease instance = least_busy(variant);
    if (!instance && variant.count(State::failed) < variant.spec.instance_count) return hold(flight);
    if (!instance)
      throw ServiceError(503, "ServiceUnavailable", "Endpoint {} has failed: {}", invocation.endpoint,
                         variant.instances[0]->failure());
    if (instance->requests_in_flight >= max_requests_per_instance) throw overload();
    ++instance->requests_in_flight;
    instance->client().send(
        {flight, &invocation.call}, [this, flight, instance, sent = Stopwatch()](net::SocketResult result) {
          --instance->requests_in_flight;
          result.kind == Ending::unreachable ? hold(flight)
                                             : land(*flight, *instance, std::move(result), sent.seconds());
        });
  } catch (const ServiceError& refusal) {
    if (!flight->variant.empty())
      metrics_.count(invocation.endpoint, flight->variant,
                     {.status = refusal.status, .instances = flight->instances});
    invocation.done({}, "", std::current_exception());
  }
}

void Router::land(Flight& flight, const Instance& instance, net::SocketResult result, double model_seconds) {
  const Invocation& invocation = flight.invocation;
  const int status = result.kind == Ending::answered    ? result.response.status
                     : result.kind == Ending::abandoned ? 499
                                                        : 500;
  metrics_.count(invocation.endpoint, flight.variant,
                 {status, model_seconds, flight.age.seconds(), flight.instances});
  if (status / 100 == 2) return invocation.done(std::move(result.response), flight.variant, nullptr);
  invocation.done({}, flight.variant,
                  status == 429 && instance.runs_clary()
                      ? std::make_exception_ptr(overload())
                      : std::make_exception_ptr(
                            ModelError(result, invocation.call, invocation.endpoint, instance.log_stream())));
}

void Router::hold(const std::shared_ptr<Flight>& flight) {
  const std::scoped_lock lock(mutex_);
  if (held_.empty()) retrying_.wake();
  held_.push_back(flight);
}

Loop::Pause Router::retry_held() {
  // Time for a dead instance to be noticed, and no spinning while one starts.
  std::this_thread::sleep_for(10ms);
  std::unique_lock lock(mutex_);
  const Flights flights = std::exchange(held_, {});
  lock.unlock();
  for (const std::shared_ptr<Flight>& flight : flights) dispatch(flight);
  return 1h;
}

}  // namespace clary::platform
