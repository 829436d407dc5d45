#pragma once

#include <list>

#include "platform/endpoints/fleet.h"
#include "platform/endpoints/invocation_metrics.h"
#include "platform/loop.h"

namespace clary::platform {

inline constexpr size_t max_invocation_bytes = 6291456;

// The model answered with an error, or not at all.
class ModelError : public ServiceError {
 public:
  ModelError(const net::SocketResult& result, const net::SocketCall& call, const std::string& endpoint,
             const std::string& log_stream);

  // 0 if it did not answer.
  int original_status;
  std::string original_message;
  std::string log_stream_arn;
};

struct Invocation {
  std::string endpoint;
  // Empty to choose by weight.
  std::string variant;
  // To the model's /invocations.
  net::SocketCall call;
  // Called once, on any thread, with the variant's name or a ServiceError. Must neither block nor throw.
  std::function<void(net::Response response, const std::string& variant, const std::exception_ptr& failure)>
      done;
};

// Passes each invocation to an instance. Thread-safe.
class Router {
 public:
  explicit Router(MetricStore& store);
  ~Router();

  // Without a fleet, `absence` says why. Invocations in flight keep the instances that they have.
  void set_route(const std::string& endpoint, std::shared_ptr<const Fleet> fleet, const std::string& absence);
  void remove_route(const std::string& endpoint);

  void invoke(Invocation invocation);
  RecentTraffic& traffic() { return metrics_.recent; }

 private:
  struct Route {
    std::shared_ptr<const Fleet> fleet;
    std::string absence;
    // Requests that are waiting or in flight.
    std::shared_ptr<std::atomic<int>> load = std::make_shared<std::atomic<int>>();
  };
  struct Flight;
  using Flights = std::list<std::shared_ptr<Flight>>;

  Route route_to(const std::string& endpoint);
  void dispatch(const std::shared_ptr<Flight>& flight);
  void hold(const std::shared_ptr<Flight>& flight);
  void land(Flight& flight, const Instance& instance, net::SocketResult result, double model_seconds);
  Loop::Pause retry_held();

  MetricStore& store_;
  InvocationMetrics metrics_;
  std::atomic<size_t> bytes_in_flight_ = 0;
  std::mutex mutex_;
  std::map<std::string, Route> routes_;
  // For instances that are starting again.
  Flights held_;
  Loop retrying_;
  Loop flushing_;
};

}  // namespace clary::platform
