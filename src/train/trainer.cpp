#include "train/trainer.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "train/evaluation.h"
#include "train/recipe.h"

namespace clary::train {
namespace {

using models::Module;

// Each use of the seed has its own streams.
constexpr uint64_t shuffle_streams = uint64_t{1} << 40;
constexpr uint64_t dropout_streams = uint64_t{2} << 40;

template <class T>
void hash_list(Sha256& hash, std::span<const T> values) {
  hash.update(fmt::format("{}:", values.size()));
  hash.update({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

double score_of_guessing(const models::Config& config, const Dataset& dataset) {
  if (config.task == models::Task::token_classification) return 0;
  std::vector<double> counts(config.labels.size());
  for (const std::vector<int>& targets : dataset.targets) counts[targets[0]] += 1;
  return std::ranges::max(counts) / static_cast<double>(dataset.targets.size());
}

}  // namespace

Trainer::Trainer(models::Model& model, Dataset& training, Dataset& validation, const Options& options)
    : model_(model),
      training_(training),
      validation_(validation),
      options_(options),
      optimizer_(model.kernels, static_cast<float>(options.recipe.max_grad_norm)),
      inspector_(model, options.makes_checks) {
  for (size_t i = 0; i < training.inputs.size(); ++i) {
    for (const models::Sequence& sequence : training.inputs[i].sequences) {
      items_.push_back(
          {&sequence, std::span(training.targets[i]).subspan(sequence.result_row, sequence.scored)});
    }
  }
  if (items_.empty()) throw InputError("{} leaves nothing to train on", options.train_file.string());
  recipe_ = with_defaults(options.recipe, model, std::ssize(items_));
  steps_per_epoch_ = steps_per_epoch(recipe_, std::ssize(items_));
  if (recipe_.dropout) {
    models::Config& config = model.config;
    config.dropout = config.attention_dropout = config.sequence_head_dropout = config.token_head_dropout =
        static_cast<float>(*recipe_.dropout);
  }
  for (const Module& module : model.network.modules()) {
    if (module.linear != nullptr) module.linear->precision = model.precision_of(module);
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
  for (const Item& item : items_) {
    hash_list<int>(hash, item.sequence->ids);
    hash_list(hash, item.targets);
  }
  for (size_t i = 0; i < validation_.inputs.size(); ++i) {
    for (const models::Sequence& sequence : validation_.inputs[i].sequences)
      hash_list<int>(hash, sequence.ids);
    hash_list<int>(hash, validation_.targets[i]);
  }
  for (const Module& module : model_.network.modules()) hash_list<float>(hash, module.weight->floats());
  return hash.finish().substr(0, 32);
}

bool Trainer::run(const Checkpoints& checkpoints, const std::atomic<bool>& stop) {
  log::info("training for {} steps ({} epochs) of {} examples, learning rate {:g}, in {} on {} threads ({})",
            recipe_.max_steps, epoch_of(recipe_.max_steps), recipe_.batch_size, recipe_.learning_rate,
            model_.precision_name(), kernels::cpu_threads(), model_.kernels.name);
  state_ = checkpoints.restore(optimizer_).value_or(RunState{});
  if (state_.step > 0) log::info("resuming from step {}", state_.step);

  inspector_.inspect_data(training_, validation_, state_.step > 0);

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
          Random(recipe_.seed, shuffle_streams + state_.step / steps_per_epoch_).permutation(items_.size());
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
  log::info("trained for {} at {:.1f} examples/s", format_duration(seconds), examples / seconds);
  if (state_.step < recipe_.max_steps)
    log::info("stopped early: no progress in {} epochs", state_.stale_epochs);
  if (state_.best_step > 0 && state_.best_score <= score_of_guessing(model_.config, validation_)) {
    log::warning(
        "the model does no better than always giving the commonest answer; try another --learning-rate, more "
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
  for (const int item : batch) {
    tokens += items_[item].sequence->length();
    targets += static_cast<double>(items_[item].targets.size());
  }
  // Equal shares, because a small last one would cost as much memory traffic as a full one.
  const int64_t passes = (tokens + recipe_.micro_batch_tokens - 1) / recipe_.micro_batch_tokens;
  Random seeds(recipe_.seed, dropout_streams + state_.step);
  double loss = 0;
  int64_t taken = 0;
  for (int64_t pass = 1; !batch.empty(); ++pass) {
    size_t count = 0;
    do {
      taken += items_[batch[count++]].sequence->length();
    } while (count < batch.size() && taken * passes < tokens * pass);
    loss += accumulate_gradient(kernels, batch.first(count), static_cast<float>(1 / targets),
                                Random(seeds.next()));
    batch = batch.subspan(count);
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

double Trainer::accumulate_gradient(const kernels::Kernels& kernels, std::span<const int> items, float scale,
                                    Random dropout_seeds) {
  const bool per_token = model_.config.task == models::Task::token_classification;
  std::vector<const models::Sequence*> sequences;
  std::vector<int> targets;
  for (const int index : items) {
    const Item& item = items_[index];
    sequences.push_back(item.sequence);
    const size_t first = targets.size();
    targets.resize(first + (per_token ? item.sequence->length() : 1), -1);
    std::ranges::copy(item.targets, targets.data() + first + item.sequence->first_scored);
  }
  const models::Batch batch(sequences, model_.config);
  nn::Pass pass(kernels, model_.precision, dropout_seeds);
  inspector_.end_phase(debug::Phase::data);
  inspector_.watch(pass, batch);
  nn::Tensor logits = model_.network(pass, batch);
  inspector_.inspect_answers(logits, targets);
  const double loss = cross_entropy(pass, std::exchange(logits, {}), targets, scale);
  inspector_.end_phase(debug::Phase::forward);
  pass.backward();
  inspector_.end_phase(debug::Phase::backward);
  return loss;
}

void Trainer::end_epoch() {
  const double training_loss = std::exchange(state_.epoch_loss, 0) / std::exchange(state_.epoch_targets, 0);
  const std::string summary =
      fmt::format("epoch: {} train_loss: {:.4f}", epoch_of(state_.step), training_loss);
  if (validation_.inputs.empty()) return log::info("{}", summary);
  const debug::Microseconds start = debug::now_in_microseconds();
  const Evaluation result = evaluate(model_, validation_);
  inspector_.inspect_evaluation(validation_, result.loss, start);
  log::info("{} val_loss: {:.4f} val_acc: {:.4f} val_f1: {:.4f}", summary, result.loss, result.accuracy,
            result.f1);

  const double score = model_.config.task == models::Task::token_classification ? result.f1 : result.accuracy;
  const bool is_first = state_.best_step == 0;
  const bool is_best =
      is_first || std::pair(score, -result.loss) > std::pair(state_.best_score, -state_.best_loss);
  const bool is_lowest = is_first || result.loss < state_.lowest_loss;
  if (is_best)
    std::tie(state_.best_step, state_.best_score, state_.best_loss) =
        std::tuple(state_.step, score, result.loss);
  if (is_lowest) state_.lowest_loss = result.loss;
  // While the learning rate is still rising, a lack of progress says little.
  const bool warming_up = learning_rate_at(recipe_, state_.step) > learning_rate_at(recipe_, state_.step - 1);
  state_.stale_epochs = is_best || is_lowest || warming_up ? 0 : state_.stale_epochs + 1;
}

}  // namespace clary::train
