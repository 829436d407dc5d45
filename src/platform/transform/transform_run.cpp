#include "platform/transform/transform_run.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <thread>

#include "base/machine.h"
#include "base/unicode.h"
#include "platform/jobs/lifecycle.h"
#include "platform/serving/model_files.h"
#include "platform/serving/model_server.h"
#include "platform/transform/object_transform.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;

constexpr int most_objects_at_once = 16;
// Well under the engine's limit for one request, and enough to fill its batches.
constexpr size_t engine_batch_records = 128;
constexpr int engine_single_records = 32;

// The engine reads several records from one body only where the type says where each ends.
bool has_rows(const TransformSpec& spec) {
  return spec.is_csv() ||
         (spec.is_json() && spec.content_type.substr(0, spec.content_type.find(';')) != "application/json");
}

class TransformRun : public JobRun {
 public:
  TransformRun(Platform& platform, Job job, int cores)
      : JobRun(platform, std::move(job), cores),
        transform_(spec_.transform.value()),
        log_(platform.logs, spec_.kind.log_group(), stream_name(0)),
        plan_{.model = transform_.model,
              .model_folder = platform.folder.job(job_.id) / "model",
              .scratch = platform.folder.job(job_.id) / "server",
              .keys = job_.keys,
              .cores = std::min(cores, usable_cores()),
              .startup_seconds = 3600},
        client_(plan_.socket()) {}

  Outcome run() override {
    const Heartbeat heartbeat = [this] { cancel_if_asked(); };
    add_batch_variables(plan_.model.variables);
    platform_.jobs.enter(job_.id, "Downloading", "Starting the model");
    stage_model(platform_, plan_.model, plan_.model_folder, heartbeat);
    ModelServer server(platform_, plan_, client_, log_, heartbeat);
    start_clock(server.environment_record());
    platform_.jobs.enter(job_.id, "Transforming", "Transforming the inputs");
    inputs_ = objects_of(platform_.objects, spec_.channels.at(0));
    const Batching batching = choose_batching(server.kind());
    ObjectTransformer transformer(platform_.objects, client_, transform_, batching);
    std::list<std::jthread> threads;
    // All are told before the first is waited for.
    std::stop_source ending;
    const std::shared_ptr<void> on_exit(nullptr, [&](void*) { ending.request_stop(); });
    for (int count = std::min(batching.concurrency, most_objects_at_once); count > 0; --count)
      threads.emplace_back([&, stop = ending.get_token()] { take_inputs(transformer, stop); });
    while (finished_ < inputs_.size()) {
      if (const std::optional<std::string> end = server.watch(20ms))
        return failure("AlgorithmError: the model's server failed. " + *end);
      cancel_if_asked();
    }
    threads.clear();
    server.stop(2);
    log_.note(fmt::format("Transformed {} of {} objects.", inputs_.size() - failures_, inputs_.size()));
    if (failures_ == 0) return {status::completed, "Completed", "Transform job completed"};
    return failure(failures_ == 1
                       ? first_failure_
                       : fmt::format("{} objects failed; the first: {}", failures_.load(), first_failure_));
  }

  void finish_logs() override { log_.finish(); }

 private:
  static int64_t usable_mb(int64_t asked) { return asked == 0 ? max_payload_mb : asked; }

  void add_batch_variables(Variables& variables) const {
    variables["SAGEMAKER_BATCH"] = "true";
    if (transform_.payload_mb)
      variables["SAGEMAKER_MAX_PAYLOAD_IN_MB"] = std::to_string(usable_mb(*transform_.payload_mb));
    if (transform_.single_record)
      variables["SAGEMAKER_BATCH_STRATEGY"] = *transform_.single_record ? "SINGLE_RECORD" : "MULTI_RECORD";
    if (transform_.concurrency)
      variables["SAGEMAKER_MAX_CONCURRENT_TRANSFORMS"] = std::to_string(*transform_.concurrency);
  }

  json::object execution_parameters() {
    const net::SocketResult result = get_later(client_, "/execution-parameters").get();
    // A server that answers every GET alike has none.
    if (result.kind != net::SocketResult::Kind::answered || result.response.status != 200 ||
        !trim(to_valid_utf8(result.response.body)).starts_with('{'))
      return {};
    return parse_json(result.response.body, "/execution-parameters").as_object();
  }

  Batching choose_batching(ModelServer::Kind kind) {
    const json::object parameters =
        kind == ModelServer::Kind::own_server ? execution_parameters() : json::object();
    Fields wishes(parameters, "/execution-parameters: ");
    const bool is_engine = kind == ModelServer::Kind::engine;
    const bool is_single = transform_.single_record.value_or(wishes.text("BatchStrategy").starts_with("S")) ||
                           (is_engine && !has_rows(transform_));
    const int usual_concurrency = is_engine ? (is_single ? engine_single_records : 4)
                                  : kind == ModelServer::Kind::handlers ? plan_.cores
                                                                        : 1;
    const int64_t megabytes =
        transform_.payload_mb.value_or(wishes.integer("MaxPayloadInMB", 0, max_payload_mb).value_or(6));
    const bool wants_lines = is_engine && transform_.splits_lines &&
                             (has_rows(transform_) || transform_.content_type.starts_with("text/"));
    return {.max_bytes = static_cast<size_t>(usable_mb(megabytes)) << 20,
            .max_records = is_single   ? 1
                           : is_engine ? engine_batch_records
                                       : SIZE_MAX,
            .concurrency = static_cast<int>(transform_.concurrency.value_or(
                std::max<int64_t>(1, wishes.integer("MaxConcurrentTransforms", 0, max_transform_concurrency)
                                         .value_or(usual_concurrency)))),
            .accept = transform_.accept.empty() && wants_lines ? "application/jsonlines" : transform_.accept};
  }

  // One object's failure does not keep the others from their turn.
  void take_inputs(ObjectTransformer& transformer, const std::stop_token& stop) {
    for (size_t index = taken_++; index < inputs_.size() && !stop.stop_requested(); index = taken_++) {
      const Download& input = inputs_[index];
      const Location output{
          spec_.output.bucket,
          spec_.output.key + fs::path(input.relative_path).relative_path().string() + ".out"};
      if (const std::optional<Outcome> failed =
              outcome_of_failure([&] { transformer.transform(input.object, output, stop); });
          failed && !stop.stop_requested()) {
        std::string reason = failed->message;
        reason.insert(reason.find(": ") + 2, input.object.uri() + ": ");
        outcome_of_failure([&] { log_.note(reason); });
        if (failures_++ == 0) first_failure_ = std::move(reason);
      }
      ++finished_;
    }
  }

  const TransformSpec& transform_;
  ProcessLog log_;
  ServingPlan plan_;
  net::SocketClient client_;
  std::vector<Download> inputs_;
  std::atomic<size_t> taken_ = 0;
  std::atomic<size_t> finished_ = 0;
  std::atomic<size_t> failures_ = 0;
  std::string first_failure_;
};

}  // namespace

std::unique_ptr<JobRun> transform_run(Platform& platform, Job job, int cores) {
  return std::make_unique<TransformRun>(platform, std::move(job), cores);
}

}  // namespace clary::platform
