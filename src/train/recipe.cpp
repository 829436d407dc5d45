#include "train/recipe.h"

#include <algorithm>
#include <cmath>

#include "models/table.h"

namespace clary::train {
namespace {

double usual_learning_rate(const models::Config& config, bool freeze_encoder) {
  if (freeze_encoder) return 1e-3;
  if (config.table) return std::min(2e-3, 0.5 / (config.hidden * config.layers));
  if (config.hidden <= 512) return 1e-4;
  if (config.hidden > 768) return 1e-5;
  return config.task == models::Task::token_classification ? 5e-5 : 2e-5;
}

// A small file needs more passes for the same number of steps. A table model has more to learn than
// a language model, and its files are far longer.
int usual_epochs(const models::Config& config, int64_t per_epoch) {
  const auto epochs_for = [&](int64_t steps) {
    return static_cast<int>((steps + per_epoch - 1) / per_epoch);
  };
  if (!config.table) return std::clamp(epochs_for(250), 3, 30);
  if (config.task == models::Task::table_pretraining) return std::min(epochs_for(4000), 30);
  return std::clamp(epochs_for(1000), std::min(epochs_for(4000), 4), 30);
}

// Fixed by the model, not by the memory that happens to be free, so that a resumed run splits its
// batches as the first did.
int usual_micro_batch_tokens(const models::Model& model) {
  constexpr int64_t activation_budget = int64_t{1} << 30;
  const models::Config& config = model.config;
  const int64_t narrow = model.precision == nn::Precision::fp32 ? 4 : 2;
  // Each layer keeps two norms' inputs and outputs in f32, and qkv, the context and two wide rows.
  const auto per_layer = [&](int64_t hidden, int64_t intermediate) {
    return 4 * hidden * (4 + narrow) + 2 * narrow * intermediate;
  };
  int64_t per_token = config.layers * per_layer(config.hidden, config.intermediate);
  if (const auto& table = config.table)
    per_token += std::ssize(table->schema.fields) * per_layer(table->field_size, table->field_size);
  return static_cast<int>(std::clamp<int64_t>(activation_budget / per_token, 512, 4096));
}

}  // namespace

int64_t steps_per_epoch(const Recipe& recipe, int64_t sequences) {
  return (sequences + recipe.batch_size - 1) / recipe.batch_size;
}

Recipe with_defaults(Recipe recipe, const models::Model& model, int64_t sequences) {
  if (recipe.batch_size == 0)
    recipe.batch_size =
        model.config.table ? static_cast<int>(std::clamp<int64_t>(sequences / 256, 16, 128)) : 16;
  const int64_t per_epoch = steps_per_epoch(recipe, sequences);
  if (recipe.epochs == 0 && recipe.max_steps == 0) recipe.epochs = usual_epochs(model.config, per_epoch);
  if (recipe.epochs > 0 && (recipe.max_steps == 0 || recipe.epochs * per_epoch < recipe.max_steps))
    recipe.max_steps = recipe.epochs * per_epoch;
  if (recipe.learning_rate == 0)
    recipe.learning_rate = usual_learning_rate(model.config, recipe.freeze_encoder);
  if (recipe.micro_batch_tokens == 0) recipe.micro_batch_tokens = usual_micro_batch_tokens(model);
  return recipe;
}

double learning_rate_at(const Recipe& recipe, int64_t step) {
  const auto total = static_cast<double>(recipe.max_steps);
  const double warmup = std::min(std::ceil(total * recipe.warmup_ratio), total - 1);
  const auto now = static_cast<double>(step);
  return recipe.learning_rate * (now < warmup ? now / warmup : (total - now) / (total - warmup));
}

}  // namespace clary::train
