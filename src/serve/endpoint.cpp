#include "serve/endpoint.h"

#include <algorithm>

#include "base/log.h"
#include "serve/invocation.h"

namespace clary::serve {
namespace {

std::string name_of(const std::string& reference) {
  fs::path path = fs::absolute(reference).lexically_normal();
  if (!path.has_filename() || path.filename() == "model.tar.gz") path = path.parent_path();
  const std::string name = path.filename();
  return name.ends_with(".tar.gz") ? path.stem().stem().string() : name;
}

net::Response failure_response(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const RequestError& error) {
    net::Response response = net::error_response(error.status, error.what());
    if (error.status == 429) response.headers.emplace_back("Retry-After", "1");
    return response;
  } catch (const InputError& error) {
    return net::error_response(400, error.what());
  } catch (const std::exception& error) {
    log::warning("a request failed: {}", error.what());
    return net::error_response(500, error.what());
  }
}

[[noreturn]] void refuse_overload() { throw RequestError(429, "the queue is full; try again shortly"); }

void run_trial(const models::Model& model) {
  data::Example input{"A trial before the first request."};
  if (model.config.takes_pairs.value_or(false)) input.pair = input.text;
  std::vector<models::Encoded> trial{model.encode(input)};
  model.score_all(trial);
  for (int row = 0; row < trial[0].result_rows(); ++row) model.logits(trial[0], row);
}

}  // namespace

Endpoint::Endpoint(Batcher::Options batching)
    : batcher_([&] {
        batching.on_batch = [this](std::span<const models::Piece> pieces) { metrics_.count_batch(pieces); };
        return std::move(batching);
      }()) {}

void Endpoint::add_model(const std::string& reference, std::optional<nn::Precision> precision) {
  std::string name = name_of(reference);
  if (std::ranges::find(models_, name, &Served::name) != models_.end()) {
    throw InputError("two models would be called \"{}\"; rename one's folder", name);
  }
  std::unique_ptr<models::Model> model = models::Model::load(models::ModelSource(reference), precision);
  run_trial(*model);
  log::info("loaded {}: {} in {} on {} threads ({})", name, task_name(model->config.task.value()),
            model->precision_name(), kernels::cpu_threads(), model->kernels.name);
  models_.push_back({std::move(name), std::move(model)});
}

void Endpoint::handle(const net::Request& request, const net::Reply& reply) {
  const bool reads = request.method == "GET" || request.method == "HEAD";
  const auto refuse_method = [&](const char* allowed) {
    net::Response response = net::error_response(405, fmt::format("{} takes {}", request.path, allowed));
    response.headers.emplace_back("Allow", allowed);
    reply.send(response);
  };
  if (request.path == "/invocations") {
    request.method == "POST" ? invoke(request, reply) : refuse_method("POST");
  } else if (request.path == "/ping") {
    reads || request.method == "POST" ? reply.send({200, "application/json", R"({"status":"Healthy"})"})
                                      : refuse_method("GET, POST");
  } else if (request.path == "/metrics") {
    reads ? reply.send({200, "text/plain; version=0.0.4", metrics_.render(batcher_.job_count())})
          : refuse_method("GET");
  } else {
    reply.send(
        net::error_response(404, "no such route; there are POST /invocations, GET /ping and GET /metrics"));
  }
}

const Endpoint::Served& Endpoint::target_of(const net::Request& request) const {
  const std::string_view wanted = request.header("X-Amzn-SageMaker-Target-Model");
  std::string names;
  for (const Served& served : models_) {
    if (wanted.empty() || wanted == served.name) return served;
    names += (names.empty() ? "" : ", ") + served.name;
  }
  throw RequestError(404, fmt::format("no model is called \"{}\"; this server has: {}", wanted, names));
}

void Endpoint::invoke(const net::Request& request, const net::Reply& reply) {
  const Stopwatch stopwatch;
  std::string name;
  try {
    const Served& target = target_of(request);
    name = target.name;
    // Before the body is parsed, so that overload is refused cheaply.
    if (batcher_.full()) refuse_overload();
    const auto invocation = std::make_shared<Invocation>(*target.model, request);
    Batcher::Job job{target.model.get(), models::pieces_of(invocation->encoded()),
                     [reply] { return reply.abandoned(); }};
    job.done = [this, &target, invocation, reply, stopwatch](const std::exception_ptr& failure) {
      net::Response response;
      try {
        response = failure ? failure_response(failure) : invocation->respond();
      } catch (const std::exception&) {
        response = failure_response(std::current_exception());
      }
      metrics_.count_response(target.name, response.status);
      if (response.status == 200) metrics_.time_answer(target.name, stopwatch.seconds());
      reply.send(response);
    };
    if (job.pieces.empty()) return job.done(nullptr);
    if (!batcher_.submit(std::move(job))) refuse_overload();
  } catch (const std::exception&) {
    const net::Response response = failure_response(std::current_exception());
    metrics_.count_response(name, response.status);
    reply.send(response);
  }
}

}  // namespace clary::serve
