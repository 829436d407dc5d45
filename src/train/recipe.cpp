#include "train/recipe.h"

#include <algorithm>
#include <cmath>

namespace clary::train {
namespace {

double usual_learning_rate(const models::Config& config, bool freeze_encoder) {
  if (freeze_encoder) return 1e-3;
  if (config.hidden <= 512) return 1e-4;
  if (config.hidden > 768) return 1e-5;
  return config.task == models::Task::token_classification ? 5e-5 : 2e-5;
}

// Fixed by the model, not by the memory that happens to be free, so that a resumed run splits its
// batches as the first did.
int usual_micro_batch_tokens(const models::Model& model) {
  constexpr int64_t activation_budget = int64_t{1} << 30;
  const models::Config& config = model.config;
  const int64_t narrow = model.precision == nn::Precision::fp32 ? 4 : 2;
  // Each layer keeps two norms' inputs and outputs in f32, and qkv, the context and two wide rows.
  const int64_t per_token =
      config.layers * (4 * config.hidden * (4 + narrow) + 2 * narrow * config.intermediate);
  return static_cast<int>(std::clamp<int64_t>(activation_budget / per_token, 512, 4096));
}

}  // namespace

int64_t steps_per_epoch(const Recipe& recipe, int64_t sequences) {
  return (sequences + recipe.batch_size - 1) / recipe.batch_size;
}

Recipe with_defaults(Recipe recipe, const models::Model& model, int64_t sequences) {
  const int64_t per_epoch = steps_per_epoch(recipe, sequences);
  if (recipe.epochs == 0 && recipe.max_steps == 0) {
    // A small file needs more passes for the same number of steps.
    constexpr int64_t enough_steps = 250;
    recipe.epochs = static_cast<int>(std::clamp<int64_t>((enough_steps + per_epoch - 1) / per_epoch, 3, 30));
  }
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
