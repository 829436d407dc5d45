#include <algorithm>
#include <cmath>

#include "debug/rules/rule.h"
#include "debug/trial_reader.h"

// Rules about the values of any tensor.
namespace clary::debug {
namespace {

class ExplodingTensor : public TensorRule {
 public:
  explicit ExplodingTensor(Parameters& parameters)
      : TensorRule(parameters, {Role::gradient, Role::weight, Role::bias}),
        only_nan_(parameters.flag("only_nan")) {}

  void observe(const Step& step) override {
    for (const Summary* tensor : chosen_in(step)) {
      has_judged = true;
      if (tensor->nans > 0 || (tensor->infinities > 0 && !only_nan_))
        report(step.global, remedy, "{} has {} NaN and {} infinite values among {}.", tensor->name,
               tensor->nans, tensor->infinities, tensor->count);
    }
    // The loss is watched at every step, and so gives the first sign whatever tensors are named.
    for (const auto& [name, window] : step.losses) {
      if (step.is_training()) watch_loss(step, name, window);
    }
  }

 private:
  static constexpr const char* remedy =
      "Lower the learning rate or clip the gradients; look for a log, a root or a division that can meet "
      "zero, and for NaN in the data.";

  void watch_loss(const Step& step, const std::string& name, const LossWindow& window) {
    has_judged = has_judged || is_usual_;
    if (window.non_finite > 0) {
      report(step.global, remedy, "The loss {} is not a finite number{}.", name,
             latest_.contains(name)
                 ? fmt::format("; it was {:.4g} before", window.count > 0 ? window.mean() : latest_[name])
                 : " from the first step");
    }
    if (window.count == 0) return;
    latest_[name] = window.mean();
    const double first = first_.try_emplace(name, window.mean()).first->second;
    if (is_usual_ && !only_nan_ && window.mean() > 1e4 * std::max(std::abs(first), 0.1))
      report(step.global, remedy, "The loss {} has grown from {:.4g} to {:.4g}.", name, first, window.mean());
  }

  bool only_nan_;
  std::map<std::string, double> first_;
  std::map<std::string, double> latest_;
};

class AllZero : public TensorRule {
 public:
  explicit AllZero(Parameters& parameters)
      : TensorRule(parameters, {Role::weight, Role::gradient}),
        threshold_(parameters.number("threshold", 100)) {}

  void observe(const Step& step) override {
    convergence_.observe(step);
    for (const Summary* tensor : chosen_in(step)) {
      if (is_key_bias(*tensor) || (is_usual_ && !tensor->is_matrix())) continue;
      has_judged = true;
      const double percent = 100 * tensor->zeros / tensor->count;
      // Much starts at zero on purpose, and has left it by the next save.
      const bool may_start_so = tensor->role <= Role::gradient;
      if (persists(*tensor,
                   percent >= threshold_ && !(tensor->role == Role::gradient && convergence_.has_converged()),
                   may_start_so ? 2 : 1))
        report(step.global,
               "Check how it is initialised or computed, and that no ReLU or mask around it is always off.",
               "{:.4g}% of the {} values of {} are zero.", percent, tensor->count, tensor->name);
    }
  }

 private:
  double threshold_;
  Convergence convergence_;
};

class TensorVariance : public TensorRule {
 public:
  explicit TensorVariance(Parameters& parameters)
      : TensorRule(parameters, {Role::weight}),
        least_(parameters.number("min_threshold")),
        most_(parameters.number("max_threshold")) {
    if (!least_ && !most_) lack = "neither min_threshold nor max_threshold is set";
  }

  void observe(const Step& step) override {
    for (const Summary* tensor : chosen_in(step)) {
      if (tensor->count < 2 || (!least_ && !most_)) continue;
      has_judged = true;
      const char* remedy = "Check its initialisation, the scale of the inputs and the learning rate.";
      if (least_ && tensor->variance < *least_)
        report(step.global, remedy, "The variance of {} is {:.3g}, under {:g}.", tensor->name,
               tensor->variance, *least_);
      if (most_ && tensor->variance > *most_)
        report(step.global, remedy, "The variance of {} is {:.3g}, over {:g}.", tensor->name,
               tensor->variance, *most_);
    }
  }

 private:
  std::optional<double> least_;
  std::optional<double> most_;
};

class UnchangedTensor : public TensorRule {
 public:
  explicit UnchangedTensor(Parameters& parameters)
      : TensorRule(parameters, {Role::weight}),
        saves_(std::clamp(parameters.number("num_steps", 3), 2.0, 1e6)),
        relative_(parameters.number("rtol", 1e-5)),
        absolute_(parameters.number("atol", 1e-8)) {
    parameters.ignore({"equal_nan"});
    lack = fmt::format("no tensor that it reads was captured at {} steps", saves_);
  }

  void observe(const Step& step) override {
    for (const Summary* tensor : chosen_in(step)) {
      has_judged = has_judged || ++seen_[tensor->name] >= saves_;
      const bool is_same =
          tensor->change.size() == 3 && tensor->change[1] <= absolute_ + relative_ * tensor->change[2];
      if (persists(*tensor, is_same, static_cast<int>(saves_) - 1))
        report(step.global,
               "If it is not frozen on purpose, check that it requires a gradient, is in the optimiser and "
               "takes part in the loss.",
               "{} has not changed in {} saves; its largest change in the last was {:.2g}.", tensor->name,
               saves_, tensor->change.at(1));
    }
  }

 private:
  double saves_;
  double relative_;
  double absolute_;
  std::map<std::string, int> seen_;
};

// The other run has ended, and `other_trial_0` names a folder with its files.
class SimilarAcrossRuns : public TensorRule {
 public:
  explicit SimilarAcrossRuns(Parameters& parameters)
      : TensorRule(parameters, {Role::weight, Role::loss}),
        other_(parameters.text("other_trial_0", parameters.text("other_trials"))) {
    if (other_.empty()) parameters.fail("other_trials_s3_input_paths", "must name the run to compare with");
    lack = "the two runs have no tensor at the same step, after the first";
  }

  void observe(const Step& step) override {
    if (!theirs_) read_other();
    if (step.mode_step == 0 || !step.is_training()) return;
    std::vector<const Summary*> shared;
    bool is_similar = true;
    for (const Summary* tensor : chosen_in(step)) {
      const auto found = theirs_.value().find({step.mode_step, tensor->name});
      if (found == theirs_.value().end()) continue;
      shared.push_back(tensor);
      for (const auto member :
           {&Statistics::mean, &Statistics::abs_mean, &Statistics::minimum, &Statistics::maximum})
        is_similar =
            is_similar && std::abs(tensor->*member - found->second.*member) <= 1e-8 + 1e-5 * tensor->abs_mean;
    }
    has_judged = has_judged || !shared.empty();
    // Two runs start alike when they share a seed, and may stay so through a warm-up.
    alike_ = shared.empty() ? alike_ : is_similar ? alike_ + 1 : 0;
    if (!shared.empty() && is_similar && step.mode_step >= 10 && alike_ >= 2)
      report(step.global, "Check that the setting that should differ between the runs reaches the script.",
             "All {} tensors that the runs share are alike, such as {} with a mean of {:.5g}.", shared.size(),
             shared[0]->name, shared[0]->mean);
  }

 private:
  void read_other() {
    auto& theirs = theirs_.emplace();
    TrialReader(other_).read_new_steps(
        [&](const Step& step) {
          for (const Summary* tensor : chosen_in(step)) {
            if (step.is_training())
              theirs[{step.mode_step, tensor->name}] = static_cast<const Statistics&>(*tensor);
          }
        },
        true);
  }

  std::string other_;
  std::optional<std::map<std::pair<int64_t, std::string>, Statistics>> theirs_;
  int alike_ = 0;
};

class StalledTrainingRule : public Rule {
 public:
  explicit StalledTrainingRule(Parameters& parameters) : threshold_(parameters.number("threshold", 1800)) {
    parameters.ignore({"stop_training_on_fire", "training_job_name_prefix"});
    lack = "no step was captured";
  }

  void observe(const Step& /*step*/) override { has_judged = true; }

  void observe_silence(double seconds, int64_t last_step) override {
    if (seconds > threshold_)
      report(last_step,
             "Look at the log's last lines for a deadlock between workers, or a data loader or download that "
             "hangs.",
             "No step has begun for {:.0f} s, over {:g} s.", seconds, threshold_);
  }

 private:
  double threshold_;
};

}  // namespace

Makers value_rules() {
  return {{"ExplodingTensor", make<ExplodingTensor>},     {"AllZero", make<AllZero>},
          {"TensorVariance", make<TensorVariance>},       {"UnchangedTensor", make<UnchangedTensor>},
          {"SimilarAcrossRuns", make<SimilarAcrossRuns>}, {"StalledTrainingRule", make<StalledTrainingRule>}};
}

}  // namespace clary::debug
