#include "serve/engine_backend.h"

#include <unistd.h>

#include <cmath>

#include "models/table.h"
#include "serve/invocation.h"

namespace clary::serve {
namespace {

models::Encoded trial_input(const models::Model& model) {
  if (const auto& table = model.config.table)
    return encode_window(model.config, {.fields = std::vector(table->schema.fields.size(), std::vector{NAN})},
                         {0, 1});
  data::Example input{"A trial before the first request."};
  if (model.config.takes_pairs.value_or(false)) input.pair = input.text;
  return model.encode(input);
}

void run_trial(const models::Model& model) {
  std::vector<models::Encoded> trial{trial_input(model)};
  model.score_all(trial);
  for (int row = 0; row < trial[0].result_rows(); ++row) model.logits(trial[0], row);
}

class EngineBackend final : public Backend {
 public:
  EngineBackend(std::shared_ptr<const models::Model> model, Batcher& batcher)
      : model_(std::move(model)), batcher_(batcher) {}

  Kind kind() const override { return Kind::engine; }
  bool answers(Dialect dialect) const override { return answers_dialect(*model_, dialect); }
  // The batcher is the one worker, and it uses every core.
  void scale(int /*workers*/, bool /*wait*/) override {}

  BackendState state() const override {
    return {.workers = {{0, getpid(), start_time_, true}},
            .calls = batcher_.job_count(),
            .max_calls = batcher_.max_jobs()};
  }

  void submit(Call call) override {
    // Before the body is parsed, so that overload is refused cheaply.
    if (batcher_.full()) refuse_overload();
    const auto work = std::make_shared<Work>(model_, call.request);
    Batcher::Job job{model_.get(), models::pieces_of(work->invocation.encoded()), std::move(call.abandoned)};
    job.on_start = [waiting = work.get()] { waiting->queued_seconds = waiting->stopwatch.seconds(); };
    job.done = [work, done = std::move(call.done)](const std::exception_ptr& failure) {
      Outcome outcome{.failure = failure, .queued_seconds = work->queued_seconds};
      try {
        if (!failure) outcome.response = work->invocation.respond();
      } catch (const std::exception&) {
        outcome.failure = std::current_exception();
      }
      done(outcome);
    };
    if (job.pieces.empty()) return job.done(nullptr);
    if (!batcher_.submit(std::move(job))) refuse_overload();
  }

 private:
  struct Work {
    Work(std::shared_ptr<const models::Model> held, const net::Request& request)
        : model(std::move(held)), invocation(*model, request) {}

    std::shared_ptr<const models::Model> model;
    Invocation invocation;
    Stopwatch stopwatch;
    double queued_seconds = 0;
  };

  std::shared_ptr<const models::Model> model_;
  Batcher& batcher_;
  Milliseconds start_time_ = now_in_milliseconds();
};

}  // namespace

std::unique_ptr<Backend> make_engine_backend(std::shared_ptr<const models::Model> model, Batcher& batcher) {
  run_trial(*model);
  return std::make_unique<EngineBackend>(std::move(model), batcher);
}

}  // namespace clary::serve
