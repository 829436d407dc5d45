#include <fmt/ranges.h>

#include "debug/rules/rule.h"

// Rules about mistakes in a training script, which the capture sees and tells as facts.
namespace clary::debug {
namespace {

double number_in(const json::value& fact, const char* key) { return fact.at(key).to_number<double>(); }

std::string some_of(const json::value& names) {
  constexpr size_t most = 3;
  std::vector<std::string_view> shown;
  for (const json::value& name : names.as_array()) {
    if (shown.size() < most) shown.emplace_back(name.as_string());
  }
  const size_t rest = names.as_array().size() - shown.size();
  return fmt::format("{}{}", fmt::join(shown, ", "), rest > 0 ? fmt::format(" and {} more", rest) : "");
}

class FactRule : public Rule {
 public:
  void observe(const Step& step) override {
    if (const json::value* fact = step.facts.if_contains(name_)) {
      has_judged = true;
      judge(step.global, *fact);
    }
  }

 protected:
  FactRule(const char* name, const char* without) : name_(name) {
    needs.facts = true;
    lack = without;
  }

  virtual void judge(int64_t step, const json::value& fact) = 0;

 private:
  const char* name_;
};

class MissingFromOptimizer : public FactRule {
 public:
  explicit MissingFromOptimizer(Parameters& /*parameters*/)
      : FactRule("unoptimized", "no optimiser's step was seen") {}

  void judge(int64_t step, const json::value& names) override {
    if (!names.as_array().empty())
      report(step,
             "Make the optimiser after the model is complete, from all its parameters; or freeze these with "
             "requires_grad_(False).",
             "No optimiser has {}, though they get gradients.", some_of(names));
  }
};

class GradientsNotZeroed : public FactRule {
 public:
  explicit GradientsNotZeroed(Parameters& parameters)
      : FactRule("stale_gradients", "no two optimiser steps were seen"),
        patience_(parameters.number("patience", 3)) {}

  void judge(int64_t step, const json::value& steps) override {
    if (steps.to_number<double>() >= patience_)
      report(step, "Call optimizer.zero_grad() once for each optimizer.step().",
             "{} steps running began with the gradients of the step before, so they keep adding up.",
             steps.to_number<double>());
  }

 private:
  double patience_;
};

class EvaluationInTrainingMode : public FactRule {
 public:
  explicit EvaluationInTrainingMode(Parameters& /*parameters*/)
      : FactRule("training_mode", "no evaluation was seen") {}

  void judge(int64_t step, const json::value& fact) override {
    if (fact.is_object() && number_in(fact, "batches") > 0)
      report(step, "Call model.eval() before evaluating, and model.train() after.",
             "{} batches were evaluated with {} in training mode, so the scores are noisy and too low.",
             number_in(fact, "batches"), some_of(fact.at("layers")));
  }
};

class HeavyTruncation : public FactRule {
 public:
  explicit HeavyTruncation(Parameters& parameters)
      : FactRule("truncation", "no text was seen to be tokenized"),
        percent_(parameters.number("threshold_percent", 30)) {}

  void judge(int64_t step, const json::value& fact) override {
    if (fact.is_object() && number_in(fact, "rows") >= 20 &&
        100 * number_in(fact, "cut") > percent_ * number_in(fact, "rows"))
      report(step, "Raise the maximum length, or split long texts.",
             "{} of {} texts are cut to {} tokens, over {:g}%, so the model never sees their ends.",
             number_in(fact, "cut"), number_in(fact, "rows"), number_in(fact, "limit"), percent_);
  }

 private:
  double percent_;
};

class ValidationLeak : public FactRule {
 public:
  explicit ValidationLeak(Parameters& parameters)
      : FactRule("leak", "the inputs of both training and an evaluation were not seen"),
        percent_(parameters.number("threshold_percent", 10)) {
    needs.rows = true;
  }

  void judge(int64_t step, const json::value& fact) override {
    if (100 * number_in(fact, "seen") > percent_ * number_in(fact, "rows"))
      report(step, "Remove duplicates, and split the data before augmenting or resampling it.",
             "{} of the {} validation rows also occur in training, over {:g}%, so the scores are too good.",
             number_in(fact, "seen"), number_in(fact, "rows"), percent_);
  }

 private:
  double percent_;
};

}  // namespace

Makers habit_rules() {
  return {{"MissingFromOptimizer", make<MissingFromOptimizer>},
          {"GradientsNotZeroed", make<GradientsNotZeroed>},
          {"EvaluationInTrainingMode", make<EvaluationInTrainingMode>},
          {"HeavyTruncation", make<HeavyTruncation>},
          {"ValidationLeak", make<ValidationLeak>}};
}

}  // namespace clary::debug
