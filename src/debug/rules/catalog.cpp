#include "debug/rules/catalog.h"

#include "base/error.h"

namespace clary::debug {

std::vector<RuleConfig> default_rules() {
  std::vector<RuleConfig> rules;
  for (const char* name :
       {"ExplodingTensor", "MissingFromOptimizer", "GradientsNotZeroed", "EvaluationInTrainingMode",
        "HeavyTruncation", "ValidationLeak", "PoorWeightInitialization", "DeadRelu", "SaturatedActivation",
        "VanishingGradient", "WeightUpdateRatio", "LossNotDecreasing", "CollapsedPredictions", "Overfit"})
    rules.push_back({name, name});
  return rules;
}

std::vector<std::unique_ptr<Rule>> make_rules(const RuleConfig& config) {
  static const Makers makers = [] {
    Makers all;
    for (const auto family :
         {parameter_rules, value_rules, activation_rules, loss_rules, class_rules, habit_rules})
      all.merge(family());
    return all;
  }();
  std::vector<std::unique_ptr<Rule>> rules;
  Parameters parameters(config.rule, config.parameters);
  parameters.ignore({"base_trial"});
  if (config.rule == all_checks) {
    for (const RuleConfig& part : default_rules()) rules.push_back(std::move(make_rules(part)[0]));
  } else if (makers.contains(config.rule)) {
    rules.push_back(makers.at(config.rule)(parameters));
  } else {
    std::string names;
    for (const auto& [name, maker] : makers) names += name + ", ";
    throw InputError("Clary has no rule {}. It has the profiler's, and {}and {}", config.rule, names,
                     all_checks);
  }
  parameters.refuse_others();
  return rules;
}

}  // namespace clary::debug
