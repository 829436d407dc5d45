#include <algorithm>
#include <cmath>
#include <deque>

#include "debug/rules/history.h"
#include "debug/rules/rule.h"

// Rules about a classifier's labels and answers. Early answers are always poor, so those are judged late.
namespace clary::debug {
namespace {

using Class = ClassCounts::Class;

class ClassRule : public Rule {
 public:
  void observe(const Step& step) override {
    const Confusion confusion =
        is_named_ || step.confusion.empty() ? confusion_of_tensors(step) : step.confusion;
    ClassCounts counts;
    counts.add(confusion);
    if (counts.rows == 0) return;
    if (step.mode == Mode::eval && !step.confusion.empty()) evaluation_.clear();
    if (step.mode == Mode::eval) add(confusion, evaluation_);
    if (!step.is_training()) return;
    training_.add(counts, counts.rows);
    latest_.emplace_back(confusion, counts.rows);
    for (latest_rows_ += counts.rows;
         latest_rows_ - latest_.front().second >= std::min(1000.0, training_.length() / 4);
         latest_.pop_front())
      latest_rows_ -= latest_.front().second;
    observe_training(step);
  }

 protected:
  // Both may be empty, for what the loss function was given.
  ClassRule(const Selection& labels, const Selection& predictions)
      : is_named_(!labels.is_empty() || !predictions.is_empty()),
        labels_(labels.is_empty() ? Selection{{Role::label}} : labels),
        predictions_(predictions.is_empty() ? Selection{{Role::prediction}} : predictions) {
    needs.classes = true;
    lack = "too few labels and predictions were captured";
    for (const Selection* selection : {&labels_, &predictions_}) {
      if (!is_named_) break;
      needs.cheap.roles.insert(selection->roles.begin(), selection->roles.end());
      needs.cheap.collections.insert(selection->collections.begin(), selection->collections.end());
      needs.cheap.patterns.insert(needs.cheap.patterns.end(), selection->patterns.begin(),
                                  selection->patterns.end());
    }
  }

  // The documented defaults stand for the roles.
  static Selection selection_from(Parameters& parameters, const std::string& word,
                                  const std::string& pattern_suffix) {
    Selection selection;
    const std::string pattern = parameters.text(word + pattern_suffix, word);
    if (pattern != word && pattern != ".*" + word) selection.add_patterns(pattern);
    if (const std::string collection = parameters.text(word + "_collection", word); collection != word)
      selection.collections.insert(collection);
    return selection;
  }

  virtual void observe_training(const Step& /*step*/) {}

  // The last evaluation's answers, or else the end of training's.
  std::pair<Confusion, const char*> final_answers() const {
    ClassCounts evaluated;
    evaluated.add(evaluation_);
    if (evaluated.rows >= 30) return {evaluation_, "the last evaluation"};
    Confusion sum;
    for (const auto& [confusion, rows] : latest_) add(confusion, sum);
    return {sum, "the last training steps"};
  }

  History<ClassCounts> training_;

 private:
  static void add(const Confusion& from, Confusion& to) {
    for (const auto& [cell, count] : from) to[cell] += count;
  }

  Confusion confusion_of_tensors(const Step& step) const {
    const auto find = [&](const Selection& selection) {
      return std::ranges::find_if(step.tensors, [&](const Summary& tensor) {
        return !tensor.classes.empty() && selection.matches(tensor.name, tensor.role, tensor.collections);
      });
    };
    const auto labels = find(labels_);
    const auto predictions = find(predictions_);
    Confusion confusion;
    if (labels == step.tensors.end() || predictions == step.tensors.end() ||
        labels->classes.size() != predictions->classes.size())
      return confusion;
    for (size_t row = 0; row < labels->classes.size(); ++row) {
      if (labels->classes[row] >= 0) ++confusion[{labels->classes[row], predictions->classes[row]}];
    }
    return confusion;
  }

  bool is_named_;
  Selection labels_;
  Selection predictions_;
  Confusion evaluation_;
  std::deque<std::pair<Confusion, double>> latest_;
  double latest_rows_ = 0;
};

class ClassImbalance : public ClassRule {
 public:
  explicit ClassImbalance(Parameters& parameters)
      : ClassRule(selection_from(parameters, "labels", "_regex"),
                  selection_from(parameters, "predictions", "_regex")),
        ratio_(parameters.number("threshold_imbalance", 10)),
        error_rate_(parameters.number("threshold_misprediction", 0.7)),
        samples_(parameters.number("samples", 500)) {
    parameters.ignore({"argmax"});
    lack = fmt::format("fewer than {} labels and predictions were captured", samples_);
  }

  void finish(int64_t last_step) override {
    if (!has_judged) return;
    check_shares(last_step, 0);
    const auto [answers, source] = final_answers();
    ClassCounts counts;
    counts.add(answers);
    for (const auto& [id, one] : counts.classes) {
      if (one.labelled >= 20 && 1 - one.right / one.labelled > error_rate_)
        report(last_step, remedy, "The class {} is missed in {} of its {} rows in {}, over {:g}%.", id,
               one.labelled - one.right, one.labelled, source, 100 * error_rate_);
    }
  }

 private:
  static constexpr const char* remedy =
      "Weight the loss by class or resample, and judge the model by F1 or AUC and not by accuracy.";

  void observe_training(const Step& step) override {
    has_judged = training_.length() >= samples_;
    if (has_judged) check_shares(step.global, 2);
  }

  // A rare class's count is noisy, so while more rows are coming it gets the benefit of the doubt.
  void check_shares(int64_t step, double deviations) {
    const ClassCounts counts = training_.between(0, 1);
    const auto [largest, most] = counts.leader(&Class::labelled);
    if (most.labelled < 50) return;
    for (const auto& [id, one] : counts.classes) {
      if (one.labelled > 0 && most.labelled > ratio_ * (one.labelled + deviations * std::sqrt(one.labelled)))
        report(step, remedy, "The class {} has {} of {} labels and the class {} has {}, a ratio over {:g}.",
               largest, most.labelled, counts.rows, id, one.labelled, ratio_);
    }
  }

  double ratio_;
  double error_rate_;
  double samples_;
};

class ConfusionRule : public ClassRule {
 public:
  explicit ConfusionRule(Parameters& parameters)
      : ClassRule(selection_from(parameters, "labels", ""), selection_from(parameters, "predictions", "")),
        least_right_(parameters.number("min_diag", 0.9)),
        most_wrong_(parameters.number("max_off_diag", 0.1)) {
    parameters.ignore({"category_no"});
  }

  void finish(int64_t last_step) override {
    const auto [answers, source] = final_answers();
    ClassCounts counts;
    counts.add(answers);
    const char* remedy =
        "Look at the rows that are confused: their labels may be wrong, or the model may need more of them.";
    for (const auto& [cell, count] : answers) {
      const Class& labelled = counts.classes[cell.first];
      const Class& predicted = counts.classes[cell.second];
      if (labelled.labelled < 10) continue;
      has_judged = true;
      if (labelled.right < least_right_ * labelled.labelled)
        report(last_step, remedy, "The class {} is right in {} of its {} rows in {}, under {:g}%.",
               cell.first, labelled.right, labelled.labelled, source, 100 * least_right_);
      if (cell.first != cell.second && predicted.predicted >= 10 &&
          static_cast<double>(count) > most_wrong_ * predicted.predicted)
        report(last_step, remedy, "{} of the {} rows called {} in {} are of the class {}, over {:g}%.", count,
               predicted.predicted, cell.second, source, cell.first, 100 * most_wrong_);
    }
  }

 private:
  double least_right_;
  double most_wrong_;
};

class CollapsedPredictions : public ClassRule {
 public:
  explicit CollapsedPredictions(Parameters& /*parameters*/) : ClassRule({}, {}) {}

  void finish(int64_t last_step) override {
    const auto [answers, source] = final_answers();
    ClassCounts counts;
    counts.add(answers);
    judge(last_step, counts, source);
    if (!has_judged) judge(last_step, training_.between(0.75, 1), "the last quarter of training");
  }

 private:
  void observe_training(const Step& step) override {
    if (step.mode_step >= 1000)
      judge(step.global, training_.between(0.5, 1), "the second half of training so far");
  }

  void judge(int64_t step, const ClassCounts& counts, const char* source) {
    if (counts.rows == 0) return;
    const auto [id, favourite] = counts.leader(&Class::predicted);
    const double others = counts.rows - favourite.labelled;
    if (others < 10) return;
    has_judged = true;
    if (counts.rows - favourite.predicted <= 0.05 * others)
      report(step,
             "Lower the learning rate or add a warm-up; if the classes are unbalanced, weight the loss; and "
             "check that the inputs differ from row to row.",
             "The model answers {} for {} of {} rows in {}, though {} of them have other labels.", id,
             favourite.predicted, counts.rows, source, others);
  }
};

}  // namespace

Makers class_rules() {
  return {{"ClassImbalance", make<ClassImbalance>},
          {"Confusion", make<ConfusionRule>},
          {"CollapsedPredictions", make<CollapsedPredictions>}};
}

}  // namespace clary::debug
