#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "nn/adamw.h"

namespace clary::train {

// With the optimiser's tensors, all that a run needs to go on exactly as it would have. Shuffling
// and dropout are functions of the seed and the step.
struct RunState {
  int64_t step = 0;
  // Sums over the present epoch.
  double epoch_loss = 0;
  double epoch_targets = 0;
  // The model to keep: the highest validation score, then the lowest loss. None while its step is 0.
  int64_t best_step = 0;
  double best_score = 0;
  double best_loss = 0;
  double lowest_loss = 0;
  int64_t stale_epochs = 0;
};

// A folder that one run owns. At any moment it holds a whole checkpoint or none.
class Checkpoints {
 public:
  // `run_id` keeps a run from resuming another's work.
  Checkpoints(fs::path folder, std::string run_id) : folder_(std::move(folder)), run_id_(std::move(run_id)) {}

  // Whether there is a readable checkpoint of this run.
  bool is_own() const;

  // Nothing if there is no checkpoint; an InputError if it is another run's.
  std::optional<RunState> restore(const nn::AdamW& optimizer) const;
  // Also keeps the weights as the best, if the state says that they are.
  void save(const RunState& state, const nn::AdamW& optimizer) const;
  void restore_best(const RunState& state, const nn::AdamW& optimizer) const;
  void remove() const;

 private:
  fs::path state_file() const { return folder_ / "state.safetensors"; }
  fs::path best_file(const RunState& state) const;
  void remove_all_but(const RunState& state) const;

  fs::path folder_;
  std::string run_id_;
};

}  // namespace clary::train
