#pragma once

#include <fmt/core.h>

#include "debug/plan.h"
#include "debug/step.h"

namespace clary::debug {

// One of the debugger's rules. Its constructor reads its parameters and says what it needs.
class Rule {
 public:
  virtual ~Rule() = default;

  // None of these is called once it has found something.
  virtual void observe(const Step& step) = 0;
  // While the run goes on: how long it is since it last began a step.
  virtual void observe_silence(double /*seconds*/, int64_t /*last_step*/) {}
  virtual void finish(int64_t /*last_step*/) {}

  Needs needs;
  std::optional<Verdict> finding;
  // It has seen enough to say that all is well.
  bool has_judged = false;
  // Completes "There was nothing to judge: ".
  std::string lack;

 protected:
  template <class... Args>
  void report(int64_t step, std::string remedy, fmt::format_string<Args...> details, Args&&... args) {
    if (!finding)
      finding = {Verdict::Status::issues_found, fmt::format(details, std::forward<Args>(args)...),
                 std::move(remedy), step};
  }
};

// A rule that looks at the tensors that collection_names and tensor_regex choose.
class TensorRule : public Rule {
 protected:
  TensorRule(Parameters& parameters, std::set<Role> usual, const char* pattern_parameter = "tensor_regex");

  std::vector<const Summary*> chosen_in(const Step& step) const;
  // Whether this makes `times` saves running in which the condition held for the tensor.
  bool persists(const Summary& tensor, bool condition, int times);

  Selection selection_;
  // The user named no tensors.
  bool is_usual_;

 private:
  std::map<std::string, int> streaks_;
};

// A softmax ignores what is added to all its inputs, so the bias of attention's keys has no gradient.
bool is_key_bias(const Summary& tensor);

// Follows the training loss, to tell a model that has finished learning from one that cannot learn.
class Convergence {
 public:
  void observe(const Step& step);
  bool has_converged() const { return first_ && latest_ >= 0 && latest_ < *first_ / 5; }

 private:
  std::optional<double> first_;
  double latest_ = 0;
};

using Maker = std::unique_ptr<Rule> (*)(Parameters&);
using Makers = std::map<std::string, Maker>;

template <class Kind>
std::unique_ptr<Rule> make(Parameters& parameters) {
  return std::make_unique<Kind>(parameters);
}

// Each file's rules, by name.
Makers parameter_rules();
Makers value_rules();
Makers activation_rules();
Makers loss_rules();
Makers class_rules();
Makers habit_rules();

}  // namespace clary::debug
