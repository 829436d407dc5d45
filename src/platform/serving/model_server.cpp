#include "platform/serving/model_server.h"

#include <poll.h>

#include <algorithm>
#include <thread>

#include "base/unicode.h"
#include "platform/failure_reason.h"
#include "platform/runners/workload.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;

// Of `clary serve --no-python`.
constexpr int needs_python = 4;
constexpr int container_port = 8080;

ModelServer::Kind first_choice(const Image& image) {
  if (image.has_command()) return ModelServer::Kind::own_server;
  if (image.framework.empty() || image.transformers_version) return ModelServer::Kind::engine;
  if (image.framework == "pytorch") return ModelServer::Kind::handlers;
  throw InputError(
      "Clary does not run TensorFlow Serving. To serve {} with a program of yours, give it a `command` in "
      "config.yaml",
      image.name);
}

}  // namespace

std::future<net::SocketResult> call_later(net::SocketClient& client,
                                          std::shared_ptr<const net::SocketCall> call,
                                          std::function<void()> on_end) {
  const auto promise = std::make_shared<std::promise<net::SocketResult>>();
  std::future<net::SocketResult> result = promise->get_future();
  client.send(std::move(call), [promise, on_end = std::move(on_end)](net::SocketResult given) {
    if (on_end) on_end();
    promise->set_value(std::move(given));
  });
  return result;
}

// With an invocation's patience, because a server with one thread answers only between requests.
std::future<net::SocketResult> get_later(net::SocketClient& client, const char* path) {
  return call_later(client, std::make_shared<net::SocketCall>(net::Request{.method = "GET", .path = path}));
}

std::string describe_model_error(const net::SocketResult& result, const net::SocketCall& call) {
  using enum net::SocketResult::Kind;
  constexpr size_t quoted_bytes = 4000;
  const int status = result.response.status;
  if (result.kind == answered) {
    return fmt::format("Received {} error ({}) from primary with message \"{}\"",
                       status / 100 == 4 ? "client" : "server", status,
                       to_valid_utf8(result.response.body.substr(0, quoted_bytes)));
  }
  return fmt::format(
      "Received server error (0) from primary with message \"{}\"",
      result.kind == timed_out
          ? fmt::format(
                "Your invocation timed out after {} s while waiting for a response from container primary.",
                call.timeout / 1s)
      : result.kind == too_large
          ? fmt::format("The response is larger than the limit of {} bytes.", call.max_response_bytes)
          : "The container closed the connection without an answer.");
}

ModelServer::ModelServer(Platform& platform, const ServingPlan& plan, net::SocketClient& client,
                         ProcessLog& log, const Heartbeat& heartbeat)
    : platform_(platform),
      plan_(plan),
      client_(client),
      log_(log),
      image_(identify_image(plan.model.image, read_settings(platform.folder.settings_file()))),
      kind_(first_choice(image_)) {
  // Only the engine knows what it can run, and asking costs less than making an environment.
  if (kind_ == Kind::engine) {
    launch();
    if (await_health(heartbeat)) return;
    kind_ = Kind::handlers;
  }
  environment_ = prepare_environment(image_, platform.folder.environments(), [&](std::string_view output) {
    log_.write(output);
    heartbeat();
  });
  log_.note(environment_->announcement());
  if (kind_ == Kind::own_server)
    log_.note("Running the image's own server, because its mapping has a command.");
  launch();
  await_health(heartbeat);
}

Step ModelServer::command() const {
  if (kind_ == Kind::own_server) {
    Step own = image_.mapping.value().command;
    own.emplace_back("serve");
    return own;
  }
  Step serve{sandboxed_clary, "serve", "--socket", sandboxed_socket};
  if (image_.built_in || !image_.framework.empty())
    serve.insert(serve.end(), {"--toolkit", image_.built_in               ? "none"
                                            : image_.transformers_version ? "huggingface"
                                                                          : "pytorch"});
  if (kind_ == Kind::engine) serve.emplace_back("--no-python");
  return serve;
}

void ModelServer::launch() {
  sandbox_.reset();
  remove_tree(plan_.scratch);
  fs::create_directories(plan_.scratch / "ml/model");
  fs::create_directories(plan_.socket().parent_path());
  const bool is_own = kind_ == Kind::own_server;
  // Its port must be neither shared with another server nor open to callers who have no keys.
  network_.emplace(plan_.model.isolates_network ? JobNetwork::Kind::isolated
                   : is_own                     ? JobNetwork::Kind::routed
                                                : JobNetwork::Kind::shared,
                   1);
  Variables variables = plan_.model.variables;
  if (is_own) variables["SAGEMAKER_BIND_TO_PORT"] = std::to_string(container_port);
  if (!is_own && plan_.model.code_archive()) variables["SAGEMAKER_SUBMIT_DIRECTORY"] = "/opt/ml/model/code";
  SandboxPlan sandbox{
      .folder = plan_.scratch,
      .host_names = {"model"},
      .mounts = {{plan_.model_folder, "/opt/ml/model"},
                 {plan_.socket().parent_path(), fs::path(sandboxed_socket).parent_path(), true}},
      .launch = {
          .steps = {command()}, .folder = sandboxed_home, .relayed_port = is_own ? container_port : 0}};
  furnish(sandbox, {platform_.folder, image_, environment_, *network_, variables,
                    plan_.model.isolates_network ? nullptr : &plan_.keys, plan_.cores});
  log_.forget_tail();
  output_ended_ = false;
  sandbox_.emplace(sandbox, *network_);
}

std::string ModelServer::last_output() const {
  const std::string tail = log_.tail(quoted_output_bytes);
  return tail.empty() ? "" : ":\n" + tail;
}

bool ModelServer::await_health(const Heartbeat& heartbeat) {
  for (const Stopwatch starting;; heartbeat()) {
    const std::optional<std::string> ending = watch(starting.seconds() < 2 ? 2ms : 20ms);
    if (ending && kind_ == Kind::engine && sandbox_.value().poll() == needs_python) return false;
    if (ending) throw InputError("The model did not pass the ping health check. {}", *ending);
    check_health(std::min(starting.seconds() / 50, 0.5));
    if (since_healthy_) return true;
    if (starting.seconds() > plan_.startup_seconds)
      throw InputError("The model did not pass the ping health check within {} s{}", plan_.startup_seconds,
                       last_output());
  }
}

std::optional<std::string> ModelServer::watch(std::chrono::milliseconds patience) {
  Sandbox& sandbox = sandbox_.value();
  pollfd source{sandbox.output(), POLLIN, 0};
  if (!output_ended_ && poll(&source, 1, static_cast<int>(patience.count())) <= 0) return std::nullopt;
  output_ended_ = output_ended_ || log_.read_from(source.fd) == 0;
  if (const std::optional<int> exit_code = output_ended_ ? sandbox.poll() : std::nullopt)
    return fmt::format("It ended with {}{}", describe_exit(*exit_code), last_output());
  // Letting lines gather costs far less than waking for each.
  std::this_thread::sleep_for(2ms);
  return std::nullopt;
}

double ModelServer::check_health(double interval) {
  if (ping_.valid() && ping_.wait_for(0s) == std::future_status::ready) {
    const net::SocketResult result = ping_.get();
    if (result.kind == net::SocketResult::Kind::answered && result.response.status == 200)
      since_healthy_.emplace();
  }
  if (!ping_.valid() && since_ping_.seconds() >= interval) {
    since_ping_ = {};
    ping_ = get_later(client_, "/ping");
  }
  return since_healthy_ ? since_healthy_->seconds() : INFINITY;
}

void ModelServer::stop(double grace_seconds) {
  sandbox_.value().terminate();
  for (const Stopwatch stopping; !watch(20ms) && stopping.seconds() < grace_seconds;) {
  }
}

}  // namespace clary::platform
