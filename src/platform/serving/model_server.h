#pragma once

#include <future>

#include "base/progress.h"
#include "net/socket_client.h"
#include "platform/environments/python_environment.h"
#include "platform/jobs/staging.h"
#include "platform/logs/process_log.h"
#include "platform/runners/sandbox.h"
#include "platform/serving/model_spec.h"

namespace clary::platform {

struct ServingPlan {
  ModelSpec model;
  // From stage_model.
  fs::path model_folder;
  // Emptied at each start.
  fs::path scratch;
  Keys keys;
  int cores = 1;
  // Until /ping must pass; making a Python environment does not count.
  double startup_seconds = 0;

  fs::path socket() const { return scratch / "serve" / fs::path(sandboxed_socket).filename(); }
};

// A model's container, for an endpoint's instance or a transform job: `clary serve`, or the image's own
// server. It belongs to one thread, and destroying it kills it.
class ModelServer {
 public:
  enum class Kind { engine, handlers, own_server };

  // Returns once it answers /ping. `client` is for the plan's socket. If it does not, the error quotes its
  // output.
  ModelServer(Platform& platform, const ServingPlan& plan, net::SocketClient& client, ProcessLog& log,
              const Heartbeat& heartbeat);

  Kind kind() const { return kind_; }
  // What it runs on, as for a job.
  json::object environment_record() const { return environment_ ? environment_->record : json::object(); }

  // Stores its output, waiting up to `patience` for some. Once it has ended, says how.
  std::optional<std::string> watch(std::chrono::milliseconds patience);
  // Pings it every `interval` seconds, without waiting. The seconds since it last passed.
  double check_health(double interval);
  // SIGTERM, and up to `grace_seconds` for it to end.
  void stop(double grace_seconds);

 private:
  void launch();
  Step command() const;
  // False if `clary serve` asks for Python.
  bool await_health(const Heartbeat& heartbeat);
  std::string last_output() const;

  Platform& platform_;
  const ServingPlan& plan_;
  net::SocketClient& client_;
  ProcessLog& log_;
  Image image_;
  Kind kind_;
  std::optional<PythonEnvironment> environment_;
  std::optional<JobNetwork> network_;
  std::optional<Sandbox> sandbox_;
  bool output_ended_ = false;
  std::future<net::SocketResult> ping_;
  Stopwatch since_ping_;
  std::optional<Stopwatch> since_healthy_;
};

// `on_end` is called, if it is set, on the client's thread.
std::future<net::SocketResult> call_later(net::SocketClient& client,
                                          std::shared_ptr<const net::SocketCall> call,
                                          std::function<void()> on_end = {});
std::future<net::SocketResult> get_later(net::SocketClient& client, const char* path);

// "Received server error (500) from primary with message ...", as AWS words it.
std::string describe_model_error(const net::SocketResult& result, const net::SocketCall& call);

}  // namespace clary::platform
