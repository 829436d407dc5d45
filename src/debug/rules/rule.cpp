#include "debug/rules/rule.h"

#include <re2/re2.h>

namespace clary::debug {

TensorRule::TensorRule(Parameters& parameters, std::set<Role> usual, const char* pattern_parameter) {
  for (std::string& collection : parameters.list("collection_names"))
    selection_.collections.insert(std::move(collection));
  selection_.add_patterns(parameters.text(pattern_parameter));
  // The documented patterns are MXNet's names for what Clary knows by its role.
  std::erase_if(selection_.patterns, [](const auto& pattern) {
    return RE2::FullMatch(
        pattern.source(),
        R"((\|?\.\*(relu_input|relu_output|tanh_input|sigmoid_input|hybridsequential0_input_0|embedding0_input_0))+)");
  });
  is_usual_ = selection_.is_empty();
  if (is_usual_) selection_.roles = std::move(usual);
  needs.costly = selection_;
  lack = is_usual_ ? "no tensor of the kind that it reads was captured"
                   : "no captured tensor matches its collections or its pattern";
}

std::vector<const Summary*> TensorRule::chosen_in(const Step& step) const {
  std::vector<const Summary*> chosen;
  for (const Summary& tensor : step.tensors) {
    if (tensor.count > 0 && selection_.matches(tensor.name, tensor.role, tensor.collections))
      chosen.push_back(&tensor);
  }
  return chosen;
}

bool TensorRule::persists(const Summary& tensor, bool condition, int times) {
  int& streak = streaks_[tensor.name];
  streak = condition ? streak + 1 : 0;
  return streak >= times;
}

bool is_key_bias(const Summary& tensor) {
  static const RE2 name(R"((?i)(\b|_)(key|k_proj|k_lin|k|wk|key_proj|to_k)[./_]bias)");
  return RE2::PartialMatch(tensor.name, name);
}

void Convergence::observe(const Step& step) {
  if (!step.is_training() || step.losses.empty() || step.losses.begin()->second.count == 0) return;
  latest_ = step.losses.begin()->second.mean();
  first_ = first_.value_or(latest_);
}

}  // namespace clary::debug
