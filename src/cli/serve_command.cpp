#include <algorithm>
#include <atomic>
#include <list>

#include "base/log.h"
#include "base/user_folders.h"
#include "cli/commands.h"
#include "cli/serve_container.h"
#include "cli/serve_python.h"
#include "cli/terminal.h"
#include "serve/torchserve/management.h"

namespace clary::cli {
namespace {

using serve::torchserve::ModelStore;

struct StartupModel {
  serve::ModelRequest request;
  std::string given;
  std::shared_ptr<serve::Served> loaded;
};

// Also completes `server`, which depends on whether this is a container.
std::vector<StartupModel> startup_models(const ServeOptions& options, net::ServerOptions& server) {
  std::vector<StartupModel> models;
  if (!options.model_store.empty()) {
    const ModelStore store(options.model_store);
    const bool all = options.models == std::vector<std::string>{"all"};
    for (const std::string& given : all ? store.entries() : options.models) {
      const size_t equals = all ? std::string::npos : given.find('=');
      const std::string entry = given.substr(equals + 1);
      models.push_back(
          {{store.resolve(entry), equals == std::string::npos ? "" : given.substr(0, equals)}, entry});
    }
    if (models.empty() && !options.management_port)
      throw InputError("there is nothing to serve: name models in the store, or give --management-port");
  } else if (options.models.empty()) {
    const serve::ModelRequest request = read_container_settings(server);
    models.push_back({request, request.reference});
  } else {
    for (const std::string& given : options.models) models.push_back({{given}, given});
  }
  server.host = options.host.value_or(server.host);
  server.port = options.port.value_or(server.port);
  server.max_body_bytes = options.max_body_bytes.value_or(server.max_body_bytes);
  return models;
}

bool stop_is_pending() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
}

std::shared_ptr<serve::Served> load(serve::Endpoint& endpoint, const StartupModel& wanted,
                                    const serve::LoadOptions& loading) {
  return serve::load_model(wanted.request, loading, endpoint.catalog(), endpoint.batcher());
}

void add_model(serve::Endpoint& endpoint, const StartupModel& wanted, const serve::LoadOptions& loading) {
  try {
    loading.on_wait();
    const std::shared_ptr<serve::Served> model =
        wanted.loaded ? wanted.loaded : load(endpoint, wanted, loading);
    model->reference = wanted.given;
    model->backend->scale(loading.workers.value_or(serve::default_workers()), true);
    endpoint.catalog().add(model);
  } catch (const serve::NamedError& conflict) {
    throw InputError("{}: {}; rename one's folder", wanted.given, conflict.what());
  }
}

}  // namespace

void serve(const ServeOptions& options) {
  // These threads also tokenize, so there are two even on one core: /ping must not wait for a long text.
  net::ServerOptions main_port{
      .port = 8080, .socket_path = options.socket_path, .threads = std::max(2, kernels::cpu_threads() / 4)};
  std::vector<StartupModel> models = startup_models(options, main_port);
  // It listens only once it is ready, but a busy port should not wait for that.
  if (options.socket_path.empty()) net::HttpServer(main_port, net::Handler()).port();

  const StopSignals signals;
  std::atomic<bool> stopping = false;
  serve::LoadOptions loading = options.loading;
  loading.program = first_variable({"SAGEMAKER_PROGRAM"}).value_or("");
  loading.max_queue = options.batching.max_jobs;
  loading.on_wait = [&] {
    if (stopping || stop_is_pending()) throw Error("the server was told to stop");
  };
  if (!options.no_python) {
    loading.find_python = [&](const fs::path& requirements) {
      // From here on there are files to remove, and threads start that must not take the signals.
      signals.allow(false);
      return prepare_interpreter(options.python, requirements, loading.on_wait);
    };
  }

  serve::Endpoint endpoint(options.batching);
  // Only a signal can end a download, so those come first, while there are no unpacked files to leave behind.
  for (StartupModel& model : models) {
    if (std::error_code unreadable; fs::exists(model.request.reference, unreadable)) continue;
    signals.allow(true);
    model.loaded = load(endpoint, model, loading);
  }
  signals.allow(false);
  // Emptied, so that the catalog alone holds each model.
  for (const StartupModel& model : std::exchange(models, {})) add_model(endpoint, model, loading);

  std::optional<serve::torchserve::Management> management;
  std::list<net::HttpServer> servers;
  std::vector<std::string> announcements;
  const auto listen = [&](const char* what, net::ServerOptions address, net::Handler handler) {
    address.on_refusal = [&](int status) { endpoint.count_refusal(status); };
    const int port = servers.emplace_back(address, std::move(handler)).port();
    announcements.push_back(fmt::format(
        "{} on {}", what, address.socket_path.empty() ? url_of(address.host, port) : address.socket_path));
  };
  if (options.management_port) {
    // A request may wait for workers, so there are threads to spare.
    listen("management", {.host = options.management_host, .port = *options.management_port, .threads = 4},
           [&](const net::Request& request, const net::Reply& reply) { management->handle(request, reply); });
  }
  if (options.metrics_port) {
    listen("metrics", {.host = main_port.host, .port = *options.metrics_port},
           [&](const net::Request& request, const net::Reply& reply) {
             endpoint.handle_metrics(request, reply);
           });
  }
  listen("listening", main_port,
         [&](net::Request request, const net::Reply& reply) { endpoint.handle(std::move(request), reply); });
  // After the ports are bound, so that a second server does not replace the first one's key.
  if (options.management_port)
    management.emplace(endpoint, ModelStore(options.model_store), loading, options.key_file);
  for (net::HttpServer& server : servers) server.start();
  for (const std::string& line : announcements) log::write_line(line);

  signals.wait();
  log::info("stopping: answering the requests in flight");
  stopping = true;
  for (; !servers.empty(); servers.pop_back()) servers.back().drain();
}

}  // namespace clary::cli
