#include "serve/endpoint.h"

#include <algorithm>

#include "base/log.h"
#include "serve/dialect.h"
#include "serve/torchserve/form.h"
#include "serve/torchserve/protocol.h"

namespace clary::serve {
namespace {

bool is_prediction(std::string_view path) { return path.starts_with("/predictions/"); }

net::Response failure_response(std::string_view path, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    const int status = status_of(error);
    if (dynamic_cast<const InputError*>(&error) == nullptr)
      log::warning("a request failed: {}", error.what());
    net::Response response =
        is_prediction(path) ? torchserve::error_response(error) : error_for(path, status, error.what());
    if (status == 429) response.headers.emplace_back("Retry-After", "1");
    return response;
  }
}

net::Response refuse_method(const net::Request& request, const char* allowed) {
  net::Response response = error_for(request.path, 405, fmt::format("{} takes {}", request.path, allowed));
  response.headers.emplace_back("Allow", allowed);
  return response;
}

bool reads(const net::Request& request) { return request.method == "GET" || request.method == "HEAD"; }

std::string names_of(const std::vector<ModelHandle>& models) {
  std::string names;
  for (const ModelHandle& model : models) names += (names.empty() ? "" : ", ") + model->name;
  return names;
}

// Null if none suits. Clients must name a model, so any name will do while only one suits. Among several,
// a guess would give plausible wrong numbers.
ModelHandle preferred_model(const std::vector<ModelHandle>& models, const Preference& preference,
                            std::string_view path) {
  std::vector<ModelHandle> suited = models;
  std::erase_if(suited,
                [&](const ModelHandle& model) { return !model->backend->answers(preference.dialect); });
  if (suited.empty()) return nullptr;
  if (preference.model.empty()) return suited[0];
  const auto is_named = [&](const ModelHandle& model) {
    return model->name == preference.model || model->hub_id == preference.model;
  };
  if (const auto found = std::ranges::find_if(suited, is_named); found != suited.end()) return *found;
  const bool exists = std::ranges::any_of(models, is_named);
  if (suited.size() == 1 && !exists) return suited[0];
  throw RequestError(exists ? 400 : 404, fmt::format("{} is answered by {}, not \"{}\"", path,
                                                     names_of(suited), preference.model));
}

}  // namespace

Endpoint::Endpoint(Batcher::Options batching)
    : batcher_([&] {
        batching.on_batch = [this](std::span<const models::Piece> pieces) { metrics_.count_batch(pieces); };
        return std::move(batching);
      }()) {}

void Endpoint::send(const net::Reply& reply, const net::Response& response) {
  metrics_.count_response(response.status);
  reply.send(response);
}

void Endpoint::count_refusal(int status) {
  metrics_.count_response(status);
  metrics_.count_invocation("", status);
}

void Endpoint::handle(net::Request request, const net::Reply& reply) {
  if (is_prediction(request.path)) return invoke(std::move(request), reply);
  if (request.path == "/invocations" || dialect_of(request.path) != Dialect::toolkit) {
    request.method == "POST" ? invoke(std::move(request), reply)
                             : send(reply, refuse_method(request, "POST"));
  } else if (request.path == "/ping") {
    send(reply, reads(request) || request.method == "POST" ? ping() : refuse_method(request, "GET, POST"));
  } else if (request.path == "/metrics") {
    handle_metrics(request, reply);
  } else {
    send(reply, net::error_response(404,
                                    "no such route; there are /invocations, /predictions/NAME, "
                                    "/v1/embeddings, /rerank, /ping and /metrics"));
  }
}

void Endpoint::handle_metrics(const net::Request& request, const net::Reply& reply) {
  if (request.path != "/metrics") return send(reply, torchserve::error_response(torchserve::no_such_route()));
  send(reply, reads(request) ? render_metrics() : refuse_method(request, "GET"));
}

net::Response Endpoint::ping() const {
  const auto is_healthy = [](const ModelHandle& model) { return model->backend->state().healthy; };
  if (std::ranges::all_of(catalog_.all(), is_healthy))
    return {200, "application/json", R"({"status":"Healthy"})"};
  return {503, "application/json", R"({"status":"Unhealthy"})"};
}

net::Response Endpoint::render_metrics() {
  // The engine's models share one queue.
  size_t queued = batcher_.job_count();
  for (const ModelHandle& model : catalog_.all()) {
    if (model->backend->kind() != Backend::Kind::engine) queued += model->backend->state().calls;
  }
  return {200, "text/plain; version=0.0.4", metrics_.render(queued)};
}

ModelHandle Endpoint::target_of(const net::Request& request) const {
  std::vector<ModelHandle> models = catalog_.defaults();
  if (models.empty()) throw RequestError(404, "no model is registered");
  if (const std::string_view name = request.header("X-Amzn-SageMaker-Target-Model"); !name.empty()) {
    const auto found = std::ranges::find(models, name, &Served::name);
    if (found == models.end()) {
      throw RequestError(
          404, fmt::format("no model is called \"{}\"; this server has: {}", name, names_of(models)));
    }
    models = {*found};
  }
  const Dialect route = dialect_of(request.path);
  // A handler's payloads may have any fields.
  if (route == Dialect::toolkit && models[0]->backend->kind() != Backend::Kind::engine) return models[0];
  const Preference preference = models.size() > 1 ? preference_of(request) : Preference{route};
  if (ModelHandle model = preferred_model(models, preference, request.path)) return model;
  if (route == Dialect::toolkit) return models[0];
  throw RequestError(400, fmt::format("{} needs a model for that task on the native engine, not {}",
                                      request.path, names_of(models)));
}

void Endpoint::invoke(net::Request request, const net::Reply& reply) {
  const Stopwatch stopwatch;
  const std::string path = request.path;
  std::string name;
  try {
    std::string version;
    ModelHandle model;
    if (is_prediction(path)) {
      const std::vector<std::string> steps = torchserve::steps_of(path);
      if (steps.size() < 2 || steps.size() > 3) throw torchserve::no_such_route();
      if (request.method != "POST" && request.method != "PUT" && request.method != "GET")
        throw torchserve::wrong_method();
      version = steps.size() == 3 ? steps[2] : "";
      model = catalog_.find(steps[1], version);
      if (const Backend::Kind kind = model->backend->kind(); kind != Backend::Kind::torchserve_handler)
        torchserve::unwrap_form(request, kind == Backend::Kind::engine);
    } else {
      model = target_of(request);
    }
    name = model->name;
    const auto done = [this, path, name, version, reply, stopwatch](const Outcome& outcome) {
      const net::Response failure =
          outcome.failure ? failure_response(path, outcome.failure) : net::Response();
      const net::Response& response = outcome.failure ? failure : outcome.response;
      metrics_.count_invocation(name, response.status);
      metrics_.time_invocation({name, version, response.status, stopwatch.seconds(), outcome.queued_seconds});
      send(reply, response);
    };
    model->backend->submit({std::move(request), [reply] { return reply.abandoned(); }, done});
  } catch (const std::exception&) {
    const net::Response response = failure_response(path, std::current_exception());
    metrics_.count_invocation(name, response.status);
    send(reply, response);
  }
}

}  // namespace clary::serve
