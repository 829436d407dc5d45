#include "train/trainer.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "train/recipe.h"

namespace clary::train {
namespace {

using models::Module;

// Each use of the seed has its own streams.
constexpr uint64_t shuffle_streams = uint64_t{1} << 40;
constexpr uint64_t dropout_streams = uint64_t{2} << 40;
constexpr uint64_t lesson_streams = uint64_t{3} << 40;

}  // namespace

Trainer::Trainer(models::Model& model, Course& course, const Options& options)
    : model_(model),
      course_(course),
      options_(options),
      optimizer_(model.kernels, static_cast<float>(options.recipe.max_grad_norm)),
      inspector_(model, options.makes_checks) {
  if (course.size() == 0) throw InputError("{} leaves nothing to train on", options.train_file.string());
  recipe_ = with_defaults(options.recipe, model, course.size());
  steps_per_epoch_ = steps_per_epoch(recipe_, course.size());
  if (recipe_.dropout) {
    models::Config& config = model.config;
    config.dropout = config.attention_dropout = config.sequence_head_dropout = config.token_head_dropout =
        static_cast<float>(*recipe_.dropout);
  }
  for (const Module& module : model.network.modules()) {
    if (module.linear != nullptr) module.linear->precision = model.precision_of(module);
    if (recipe_.freeze_tables && module.role == Module::Role::table) continue;
    if (!recipe_.freeze_encoder || module.role == Module::Role::head_linear) {
      optimizer_.add(*module.weight,
                     module.role == Module::Role::norm ? 0 : static_cast<float>(recipe_.weight_decay));
      if (module.bias != nullptr) optimizer_.add(*module.bias, 0);
    } else if (module.linear != nullptr) {
      module.linear->pack(model.kernels);
    }
  }
}

std::string Trainer::run_id() const {
  Sha256 hash;
  hash.update(fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {}", recipe_.max_steps,
                          recipe_.learning_rate, recipe_.batch_size, options_.recipe.micro_batch_tokens,
                          recipe_.weight_decay, recipe_.warmup_ratio, recipe_.max_grad_norm,
                          recipe_.dropout.value_or(-1), recipe_.patience, recipe_.freeze_encoder,
                          recipe_.shuffle, recipe_.seed, model_.config.max_length,
                          options_.precision ? model_.precision_name() : ""));
  for (const data::Label& label : model_.config.labels) hash_list<char>(hash, label.json);
  course_.identify(hash);
  for (const Module& module : model_.network.modules()) hash_list<float>(hash, module.weight->floats());
  return hash.finish().substr(0, 32);
}

bool Trainer::run(const Checkpoints& checkpoints, const std::atomic<bool>& stop) {
  log::info("training for {} steps ({} epochs) of {} examples, learning rate {:g}, in {} on {} threads ({})",
            recipe_.max_steps, epoch_of(recipe_.max_steps), recipe_.batch_size, recipe_.learning_rate,
            model_.precision_name(), kernels::cpu_threads(), model_.kernels.name);
  state_ = checkpoints.restore(optimizer_).value_or(RunState{});
  if (state_.step > 0) log::info("resuming from step {}", state_.step);

  inspector_.inspect_data(course_.facts(), state_.step > 0);

  Progress progress("training", recipe_.max_steps, state_.step);
  Stopwatch since_checkpoint;
  double checkpoint_interval = 30;
  std::vector<int> order;
  double seconds = 0;
  double examples = 0;
  while (!finished()) {
    const Stopwatch stepping;
    const size_t first = state_.step % steps_per_epoch_ * recipe_.batch_size;
    if (first == 0 || order.empty()) {
      order =
          Random(recipe_.seed, shuffle_streams + state_.step / steps_per_epoch_).permutation(course_.size());
      if (!recipe_.shuffle) std::ranges::sort(order);
    }
    const auto batch =
        std::span(order).subspan(first, std::min<size_t>(recipe_.batch_size, order.size() - first));
    const double loss = take_step(batch);
    seconds += stepping.seconds();
    examples += static_cast<double>(batch.size());
    progress.update(state_.step, fmt::format("epoch {}, loss {:.4f}, {:.1f} examples/s",
                                             epoch_of(state_.step), loss, examples / seconds));

    if (state_.step % steps_per_epoch_ == 0 || state_.step == recipe_.max_steps) end_epoch();
    if (finished()) break;
    const bool due = options_.checkpoint_steps > 0 ? state_.step % options_.checkpoint_steps == 0
                                                   : since_checkpoint.seconds() > checkpoint_interval;
    const bool stopping = stop;
    if (due || stopping || state_.best_step == state_.step) {
      const Stopwatch saving;
      checkpoints.save(state_, optimizer_);
      // Saving takes at most about a hundredth of the time.
      checkpoint_interval = std::max(30.0, 100 * saving.seconds());
      since_checkpoint = {};
    }
    if (stopping) return false;
  }
  inspector_.finish(true);
  if (examples > 0)
    log::info("trained for {} at {:.1f} examples/s", format_duration(seconds), examples / seconds);
  if (state_.step < recipe_.max_steps)
    log::info("stopped early: no progress in {} epochs", state_.stale_epochs);
  if (state_.best_step > 0 && state_.best_score <= course_.score_of_guessing()) {
    log::warning(
        "the model does no better than always giving the same answer; try another --learning-rate, more "
        "steps or more data");
  }
  if (state_.best_step > 0 && state_.best_step < state_.step) {
    log::info("keeping the best model, from epoch {}", epoch_of(state_.best_step));
    checkpoints.restore_best(state_, optimizer_);
  }
  return true;
}

bool Trainer::finished() const {
  return state_.step >= recipe_.max_steps ||
         (recipe_.patience > 0 && state_.stale_epochs >= recipe_.patience);
}

double Trainer::take_step(std::span<const int> batch) {
  const kernels::Kernels& kernels = inspector_.begin_step();
  int64_t tokens = 0;
  double targets = 0;
  Random variations(recipe_.seed, lesson_streams + state_.step);
  std::vector<Lesson> lessons;
  lessons.reserve(batch.size());
  for (const int index : batch) {
    const Lesson& lesson = lessons.emplace_back(course_.lesson(index, variations));
    tokens += lesson.sequence.length();
    targets += lesson.weight;
  }
  // Equal shares, because a small last one would cost as much memory traffic as a full one.
  const int64_t passes = (tokens + recipe_.micro_batch_tokens - 1) / recipe_.micro_batch_tokens;
  Random seeds(recipe_.seed, dropout_streams + state_.step);
  double loss = 0;
  int64_t taken = 0;
  std::span<const Lesson> rest = lessons;
  for (int64_t pass = 1; !rest.empty(); ++pass) {
    size_t count = 0;
    do {
      taken += rest[count++].sequence.length();
    } while (count < rest.size() && taken * passes < tokens * pass);
    loss += accumulate_gradient(kernels, rest.first(count), static_cast<float>(1 / targets),
                                Random(seeds.next()));
    rest = rest.subspan(count);
  }
  inspector_.inspect_step(loss / targets, targets);
  const double rate = learning_rate_at(recipe_, state_.step);
  const double norm = optimizer_.update(++state_.step, static_cast<float>(rate));
  inspector_.end_phase(debug::Phase::optimizer);
  if (!std::isfinite(loss + norm)) {
    throw Error(
        "training diverged at step {}: the loss or its gradient is not a number. Lower --learning-rate.",
        state_.step);
  }
  state_.epoch_loss += loss;
  state_.epoch_targets += targets;
  if (options_.log_steps > 0 && state_.step % options_.log_steps == 0) {
    log::info("step: {} loss: {:.6f} grad_norm: {:.6f} learning_rate: {:.3e}", state_.step, loss / targets,
              norm, rate);
  }
  return loss / targets;
}

double Trainer::accumulate_gradient(const kernels::Kernels& kernels, std::span<const Lesson> lessons,
                                    float scale, Random dropout_seeds) {
  const models::Batch batch = batch_of(lessons, model_.config);
  nn::Pass pass(kernels, model_.precision, dropout_seeds);
  inspector_.end_phase(debug::Phase::data);
  inspector_.watch(pass, batch);
  const double loss = course_.loss(pass, course_.forward(model_, pass, batch), lessons, scale, inspector_);
  inspector_.end_phase(debug::Phase::forward);
  pass.backward();
  inspector_.end_phase(debug::Phase::backward);
  return loss;
}

void Trainer::end_epoch() {
  const double training_loss = std::exchange(state_.epoch_loss, 0) / std::exchange(state_.epoch_targets, 0);
  const std::string summary =
      fmt::format("epoch: {} train_loss: {:.4f}", epoch_of(state_.step), training_loss);
  const std::optional<Validation> validation = course_.validate(inspector_);
  if (!validation) return log::info("{}", summary);
  const Validation& result = *validation;
  log::info("{} val_loss: {:.4f} {}", summary, result.loss, result.figures);

  const bool is_first = state_.best_step == 0;
  const bool is_best =
      is_first || std::pair(result.score, -result.loss) > std::pair(state_.best_score, -state_.best_loss);
  const bool is_lowest = is_first || result.loss < state_.lowest_loss;
  if (is_best)
    std::tie(state_.best_step, state_.best_score, state_.best_loss) =
        std::tuple(state_.step, result.score, result.loss);
  if (is_lowest) state_.lowest_loss = result.loss;
  // While the learning rate is still rising, a lack of progress says little.
  const bool warming_up = learning_rate_at(recipe_, state_.step) > learning_rate_at(recipe_, state_.step - 1);
  state_.stale_epochs = is_best || is_lowest || warming_up ? 0 : state_.stale_epochs + 1;
}

}  // namespace clary::train
