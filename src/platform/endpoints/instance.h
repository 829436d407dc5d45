#pragma once

#include <atomic>
#include <thread>

#include "platform/endpoints/staged_model.h"
#include "platform/endpoints/variant_spec.h"
#include "platform/jobs/scheduler.h"
#include "platform/serving/model_server.h"

namespace clary::platform {

std::string endpoint_log_group(const std::string& endpoint);

// One copy of a variant's server, kept running by a thread of its own until it is retired.
class Instance {
 public:
  // A failed one goes on trying, less and less often.
  enum class State { starting, ready, failed };

  struct Setup {
    Platform& platform;
    Ledger& ledger;
    std::string endpoint;
    VariantSpec variant;
    std::shared_ptr<StagedModel> model;
    // Called on any thread, when the state changes and at the end.
    std::function<void()> on_change;
  };

  explicit Instance(Setup setup);

  // All of these are thread-safe.
  State state() const { return state_; }
  std::string failure() const;
  // False until it is ready, and for an image's own server.
  bool runs_clary() const { return runs_clary_; }
  const Keys& keys() const { return plan_.keys; }
  const std::string& log_stream() const { return log_stream_; }
  std::array<fs::path, 2> folders() const { return {plan_.scratch, setup_.model->folder()}; }
  net::SocketClient& client() { return client_; }

  // Begins to stop it.
  void retire() { stop_.request_stop(); }
  bool has_ended() const { return has_ended_; }

  std::atomic<int> requests_in_flight = 0;

 private:
  void run();
  // Throws if it cannot start. Once it has been ready, returns why it no longer is.
  std::string serve(ProcessLog& log);
  std::shared_ptr<void> reserve_memory(const Settings& settings, double memory_gb, ProcessLog& log);
  void cancel_if_retired() const;
  void enter(State state, const std::string& failure = {});

  Setup setup_;
  std::string id_;
  std::string log_stream_;
  ServingPlan plan_;
  // Before the client, whose requests retire the instance as they are dropped.
  std::stop_source stop_;
  net::SocketClient client_;
  std::atomic<State> state_ = State::starting;
  std::atomic<bool> runs_clary_ = false;
  std::atomic<bool> has_ended_ = false;
  mutable std::mutex mutex_;
  std::string failure_;
  std::jthread thread_;
};

}  // namespace clary::platform
