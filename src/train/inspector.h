#pragma once

#include "debug/capture.h"
#include "debug/judge.h"
#include "train/dataset.h"

namespace clary::train {

// Shows a training run to the debugger: to the checks that `clary train` makes itself, and to the job
// or the `clary debug` around it. A fault in that ends the watching, and never the run.
class Inspector {
 public:
  // `model` must outlive it.
  Inspector(const models::Model& model, bool makes_checks);
  ~Inspector() { finish(false); }

  void inspect_data(const Dataset& training, const Dataset& validation, bool is_resumed);

  // Returns the kernels for the step's passes.
  const kernels::Kernels& begin_step();
  // Ends the phase that began when the last one ended.
  void end_phase(debug::Phase phase);
  void watch(nn::Pass& pass, const models::Batch& batch);
  void inspect_answers(const nn::View& logits, std::span<const int> targets);
  // Before the optimiser takes the gradients.
  void inspect_step(double loss, double targets);
  // Of a scored dataset.
  void inspect_evaluation(const Dataset& validation, double loss, debug::Microseconds start);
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
