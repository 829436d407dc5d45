#pragma once

#include "debug/capture.h"
#include "debug/judge.h"
#include "train/evaluation.h"

namespace clary::train {

struct DataFacts {
  int64_t training_rows = 0;
  // Cut to fit the model.
  int64_t cut_rows = 0;
  int64_t validation_rows = 0;
  // Validation rows that occur in training; unknown where equal rows are natural.
  std::optional<int64_t> leaked_rows;
};

// Shows a training run to the debugger: to the checks that `clary train` makes itself, and to the job
// or the `clary debug` around it. A fault in that ends the watching, and never the run.
class Inspector {
 public:
  // `model` must outlive it.
  Inspector(const models::Model& model, bool makes_checks);
  ~Inspector() { finish(false); }

  void inspect_data(const DataFacts& facts, bool is_resumed);

  // Returns the kernels for the step's passes.
  const kernels::Kernels& begin_step();
  // Ends the phase that began when the last one ended.
  void end_phase(debug::Phase phase);
  void watch(nn::Pass& pass, const models::Batch& batch);
  void inspect_answers(const nn::View& logits, std::span<const int> targets);
  // Before the optimiser takes the gradients.
  void inspect_step(double loss, double targets);
  // `answers` is empty unless the task has classes.
  void inspect_evaluation(const Answers& answers, double loss, debug::Microseconds start);
  // A run that was cut short is not judged as a whole.
  void finish(bool is_complete);

 private:
  template <class Action>
  void guarded(const Action& action);
  void offer(const std::string& name, debug::Role role, const nn::View& view, bool is_vector = false);
  void offer_parameter(const models::Module& module, const nn::Tensor& tensor, bool is_bias);
  void warn_of_findings();

  const models::Model& model_;
  std::vector<std::pair<std::string, debug::Judge>> checks_;
  std::unique_ptr<debug::Capture> capture_;
  bool times_operators_ = false;
  debug::Microseconds phase_start_ = 0;
};

}  // namespace clary::train
