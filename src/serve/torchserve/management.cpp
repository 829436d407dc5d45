#include "serve/torchserve/management.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <thread>

#include "base/hash.h"
#include "base/log.h"
#include "base/unicode.h"
#include "serve/loader.h"
#include "serve/torchserve/protocol.h"

namespace clary::serve::torchserve {
namespace {

// Made afresh, so that it has no other mode, owner or name.
void write_secret(const fs::path& path, const std::string& text) {
  unlink(path.c_str());
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || write(file.get(), text.data(), text.size()) != std::ssize(text))
    throw InputError("cannot write the key file {}: {}", path.string(), std::strerror(errno));
}

int number(const net::Parameters& parameters, const char* name, int fallback, int least, int greatest) {
  const std::string text = net::parameter(parameters, name);
  if (text.empty()) return fallback;
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < least || value > greatest)
    throw InputError("{} must be a whole number from {} to {}.", name, least, greatest);
  return value;
}

bool is_synchronous(const net::Parameters& parameters, bool fallback) {
  const std::string text = net::parameter(parameters, "synchronous");
  return text.empty() ? fallback : fold_case(to_valid_utf8(text)) == "true";
}

// Registration also takes them as a JSON object.
net::Parameters with_body(net::Parameters parameters, const net::Request& request) {
  if (request.body.empty() || !request.header("Content-Type").starts_with("application/json"))
    return parameters;
  const json::value body = parse_json(request.body, "the request body");
  if (!body.is_object()) throw InputError("the request body must be a JSON object");
  for (const auto& [name, value] : body.get_object()) {
    if (!value.is_null())
      parameters.emplace(name, value.is_string() ? std::string(value.get_string()) : to_json(value));
  }
  return parameters;
}

net::Response status_response(const std::string& text) {
  return json_response(200, json::object{{"status", text}});
}

net::Response accepted() {
  return json_response(202, json::object{{"status", "Processing worker updates..."}});
}

void set_workers(const Served& model, int workers, bool wait) {
  try {
    model.backend->scale(workers, wait);
  } catch (const InputError& error) {
    throw Error("Failed to start workers for model {} version: {}\n{}", model.name, model.version,
                error.what());
  }
}

int64_t resident_bytes(int pid) {
  try {
    const std::string pages = read_file(fmt::format("/proc/{}/statm", pid));
    return std::stoll(pages.substr(pages.find(' '))) * sysconf(_SC_PAGESIZE);
  } catch (const std::exception&) {
    // It has just ended.
    return 0;
  }
}

json::object description_of(const Served& model) {
  const BackendState state = model.backend->state();
  json::array workers;
  for (const WorkerState& worker : state.workers) {
    workers.push_back(json::object{
        {"id", std::to_string(9000 + worker.index)},
        {"startTime",
         fmt::format("{}.{:03}Z", format_time(worker.start_time, "%FT%T"), worker.start_time % 1000)},
        {"status", worker.ready ? "READY" : "LOADING"},
        {"memoryUsage", resident_bytes(worker.pid)},
        {"pid", worker.pid}});
  }
  return {{"modelName", model.name},
          {"modelVersion", model.version},
          {"modelUrl", model.reference},
          {"runtime", model.backend->kind() == Backend::Kind::engine ? "native" : "python"},
          {"minWorkers", state.wanted_workers},
          {"maxWorkers", state.wanted_workers},
          {"batchSize", 1},
          {"maxBatchDelay", 0},
          {"responseTimeout", static_cast<int>(model.timeout_seconds)},
          {"startupTimeout", static_cast<int>(model.startup_timeout_seconds)},
          {"loadedAtStartup", model.loaded_at_startup},
          {"workers", workers},
          {"jobQueueStatus",
           json::object{{"remainingCapacity", state.max_calls - std::min(state.calls, state.max_calls)},
                        {"pendingRequests", state.calls}}}};
}

}  // namespace

Management::Management(Endpoint& endpoint, ModelStore store, LoadOptions loading, fs::path key_file)
    : endpoint_(endpoint),
      store_(std::move(store)),
      loading_(std::move(loading)),
      key_file_(std::move(key_file)),
      token_(random_id()) {
  write_secret(key_file_, to_indented_json(json::object{{"management", json::object{{"key", token_}}}}));
}

Management::~Management() { unlink(key_file_.c_str()); }

void Management::handle(const net::Request& request, const net::Reply& reply) {
  try {
    endpoint_.send(reply, route(request));
  } catch (const std::exception& error) {
    if (status_of(error) == 500) log::warning("{}", error.what());
    endpoint_.send(reply, error_response(error));
  }
}

net::Response Management::route(const net::Request& request) {
  if (!equal_in_constant_time(request.header("Authorization"), "Bearer " + token_)) {
    throw NamedError(
        400, "InvalidKeyException",
        "Token Authorization failed. Token either incorrect, expired, or not provided correctly");
  }
  const std::vector<std::string> steps = steps_of(request.path);
  if (steps.empty() || steps[0] != "models" || steps.size() > 4 ||
      (steps.size() == 4 && steps[3] != "set-default"))
    throw no_such_route();
  const net::Parameters parameters = net::parse_parameters(request.query);
  if (steps.size() == 1) {
    if (request.method == "GET") return list(parameters);
    if (request.method == "POST") return register_model(with_body(parameters, request));
    throw wrong_method();
  }
  const std::string& name = steps[1];
  const std::string version = steps.size() > 2 ? steps[2] : "";
  if (steps.size() == 4) {
    if (request.method != "PUT") throw wrong_method();
    endpoint_.catalog().set_default(name, version);
    return status_response(
        fmt::format(R"(Default version successfully updated for model "{}" to "{}")", name, version));
  }
  if (request.method == "GET") return describe(name, version);
  if (request.method == "PUT") return scale(name, version, parameters);
  if (request.method == "DELETE") return unregister(name, version);
  throw wrong_method();
}

net::Response Management::register_model(const net::Parameters& parameters) {
  constexpr int day = 86'400;
  const std::string url = net::parameter(parameters, "url");
  if (url.empty()) throw InputError("Parameter url is required.");
  const int workers = number(parameters, "initial_workers", 0, 0, max_workers);
  LoadOptions loading = loading_;
  if (const int seconds = number(parameters, "response_timeout", 0, 1, day))
    loading.timeout_seconds = seconds;
  if (const int seconds = number(parameters, "startup_timeout", 0, 1, day))
    loading.startup_timeout_seconds = seconds;
  const std::shared_ptr<Served> model = load_model(
      {store_.resolve(url), net::parameter(parameters, "model_name"), net::parameter(parameters, "handler")},
      loading, endpoint_.catalog(), endpoint_.batcher());
  model->reference = url;
  model->loaded_at_startup = false;
  const bool wait = is_synchronous(parameters, true);
  set_workers(*model, workers, wait);
  endpoint_.catalog().add(model);
  if (!wait && workers > 0) return accepted();
  return status_response(fmt::format(
      R"(Model "{}" Version: {} registered with {} initial workers{})", model->name, model->version, workers,
      model->backend->state().wanted_workers == 0 ? ". Use scale workers API to add workers for the model."
                                                  : ""));
}

net::Response Management::list(const net::Parameters& parameters) const {
  std::vector<ModelHandle> models = endpoint_.catalog().defaults();
  std::ranges::sort(models, {}, &Served::name);
  constexpr int most = 1'000'000'000;
  const size_t first = number(parameters, "next_page_token", 0, 0, most);
  const size_t end =
      std::min(models.size(), first + std::min(100, number(parameters, "limit", 100, 1, most)));
  json::array page;
  for (size_t index = first; index < end; ++index)
    page.push_back(json::object{{"modelName", models[index]->name}, {"modelUrl", models[index]->reference}});
  json::object body;
  if (end < models.size()) body["nextPageToken"] = std::to_string(end);
  body["models"] = page;
  return json_response(200, body);
}

net::Response Management::describe(const std::string& name, const std::string& version) const {
  const Catalog& catalog = endpoint_.catalog();
  json::array body;
  for (const ModelHandle& model :
       version == "all" ? catalog.versions_of(name) : std::vector{catalog.find(name, version)})
    body.push_back(description_of(*model));
  return json_response(200, body);
}

net::Response Management::scale(const std::string& name, const std::string& version,
                                const net::Parameters& parameters) {
  const int workers = number(parameters, "min_worker", 1, 0, max_workers);
  if (number(parameters, "max_worker", workers, 0, max_workers) < workers)
    throw InputError("max_worker cannot be less than min_worker.");
  const bool wait = is_synchronous(parameters, false);
  const ModelHandle model = endpoint_.catalog().find(name, version);
  set_workers(*model, workers, wait);
  if (!wait) return accepted();
  return status_response(fmt::format("Workers scaled to {} for model: {}{}",
                                     model->backend->state().wanted_workers, name,
                                     version.empty() ? "" : ", version: " + version));
}

net::Response Management::unregister(const std::string& name, const std::string& version) {
  const ModelHandle model = endpoint_.catalog().remove(name, version);
  // A request that has just chosen it is yet to join its queue.
  for (; model.use_count() > 1; std::this_thread::sleep_for(std::chrono::milliseconds(1))) loading_.on_wait();
  model->backend->scale(0, true);
  return status_response(fmt::format(R"(Model "{}" unregistered)", name));
}

}  // namespace clary::serve::torchserve
