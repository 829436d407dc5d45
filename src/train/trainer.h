#pragma once

#include <atomic>

#include "train/checkpoint.h"
#include "train/course.h"

namespace clary::train {

// The training loop. The model, the course and the options must outlive it.
class Trainer {
 public:
  Trainer(models::Model& model, Course& course, const Options& options);

  // A hash of the recipe, the data and the starting weights.
  std::string run_id() const;

  // Goes on from the checkpoint, if there is one, and leaves the best weights in the model. If
  // `stop` is raised first, saves a checkpoint and returns false.
  bool run(const Checkpoints& checkpoints, const std::atomic<bool>& stop);

  // After a run, lets the next one find its training done.
  void save(const Checkpoints& checkpoints) const { checkpoints.save(state_, optimizer_); }

 private:
  double take_step(std::span<const int> batch);
  double accumulate_gradient(const kernels::Kernels& kernels, std::span<const Lesson> lessons, float scale,
                             Random dropout_seeds);
  void end_epoch();
  bool finished() const;
  int64_t epoch_of(int64_t step) const { return (step + steps_per_epoch_ - 1) / steps_per_epoch_; }

  models::Model& model_;
  Course& course_;
  const Options& options_;
  Recipe recipe_;
  int64_t steps_per_epoch_;
  nn::AdamW optimizer_;
  RunState state_;
  Inspector inspector_;
};

}  // namespace clary::train
