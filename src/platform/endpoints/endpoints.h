#pragma once

#include "platform/endpoints/router.h"

namespace clary::platform {

struct EndpointState : Listed {
  // What answers now, and what is starting to take its place. Either may be null.
  std::shared_ptr<const Fleet> live;
  std::shared_ptr<const Fleet> next;
  // Of the last creation or update that failed, or of the live fleet.
  std::string failure_reason;
  // By the last creation or update.
  std::string requested_config;
};

// Keeps every endpoint's instances running for as long as it exists; what they should be is in the
// database. Thread-safe. Refusals are InputErrors.
class Endpoints {
 public:
  Endpoints(Platform& platform, Ledger& ledger);
  ~Endpoints();

  // Starts the endpoints that are stored.
  void resume();

  // Each takes its operation's request.
  void create(json::object request);
  void update(const json::object& request);
  void resize(const json::object& request);
  void remove(const std::string& name);

  EndpointState describe(const std::string& name);
  void invoke(Invocation invocation) { router_.invoke(std::move(invocation)); }
  RecentTraffic& traffic() { return router_.traffic(); }
  std::optional<std::string> secret_of_running(const std::string& access_key);

 private:
  // These run with the mutex held.
  EndpointState& find(const std::string& name);
  EndpointState& find_settled(const std::string& name);
  // Variants that share their files with one of `running` keep its instances.
  std::shared_ptr<const Fleet> start_fleet(const std::string& endpoint, const std::string& config_name,
                                           const std::vector<VariantSpec>& variants,
                                           const Fleet* running = nullptr);
  void commit(EndpointState& endpoint, EndpointState changed);

  Loop::Pause reconcile();
  void remove_leftovers();

  Platform& platform_;
  Ledger& ledger_;
  std::mutex mutex_;
  bool has_resumed_ = false;
  std::list<Instance> instances_;
  std::map<std::string, EndpointState> endpoints_;
  Router router_;
  Loop loop_;
};

}  // namespace clary::platform
