#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "debug/rules/rule.h"

// Rules about gradients and the updates that they make.
namespace clary::debug {
namespace {

// Of the values that are not zero, since most rows of an embedding get no gradient in a step.
double typical_size(const Summary& tensor) {
  return tensor.zeros == tensor.count ? 0 : tensor.abs_mean * tensor.count / (tensor.count - tensor.zeros);
}

// They learn through attention that starts out flat, so their gradients start out tiny.
bool is_query_or_key(const Summary& tensor) {
  static const RE2 name(R"((?i)(\b|_)(query|key|[qk]_proj|[qk]_lin|[qk]|w[qk]|to_[qk])[./_])");
  return RE2::PartialMatch(tensor.name, name);
}

// What follows the first slash in its gradient's name. Keras's dense/weights/dense/kernel:0 has
// gradients/dense/kernelGrad.
std::string stem_of_gradient(const std::string& weight) {
  static const RE2 keras_name(R"([^/]*/weights/(.*?)(?::\d+)?)");
  std::string path;
  return RE2::FullMatch(weight, keras_name, &path) ? path + "Grad" : weight;
}

// An embedding's rows are looked up and not summed, so they may be large.
bool is_table(const Summary& tensor) {
  static const RE2 name("(?i)emb|wte|wpe");
  return RE2::PartialMatch(tensor.name, name);
}

class VanishingGradient : public TensorRule {
 public:
  explicit VanishingGradient(Parameters& parameters)
      : TensorRule(parameters, {Role::gradient}), threshold_(parameters.number("threshold", 1e-7)) {
    lack = "no gradient was captured at two steps";
  }

  void observe(const Step& step) override {
    convergence_.observe(step);
    std::vector<const Summary*> gradients = chosen_in(step);
    // A bias before a normalisation has no gradient, and the matrix beside it tells the same story as any
    // other.
    const bool has_matrices = std::ranges::any_of(gradients, &Summary::is_matrix);
    std::erase_if(gradients, [&](const Summary* tensor) {
      return !tensor->is_finite() || is_key_bias(*tensor) ||
             (has_matrices && (!tensor->is_matrix() || is_query_or_key(*tensor)));
    });
    if (gradients.empty()) return;
    has_judged = ++saves_ >= 2;
    std::vector<const Summary*> vanished;
    for (const Summary* tensor : gradients) {
      // Behind a matrix that starts at zero, a gradient is tiny through the warm-up, and growing fast.
      const double size = typical_size(*tensor);
      const bool is_growing =
          size > 2 * std::exchange(sizes_.try_emplace(tensor->name, size).first->second, size);
      if (persists(*tensor, size < threshold_ && !is_growing && !convergence_.has_converged(), 2))
        vanished.push_back(tensor);
    }
    if (vanished.empty()) return;
    const auto size_of = [](const Summary* tensor) { return typical_size(*tensor); };
    const Summary& least = *std::ranges::min(vanished, {}, size_of);
    const Summary& most = *std::ranges::max(gradients, {}, size_of);
    report(step.global,
           "Look for saturated sigmoids or tanhs, dead ReLUs or tiny initial weights after that layer; "
           "normalisation and residual connections help a deep model.",
           "The mean size of {} is {:.2g}, under {:g}, as it was at the save before. {} of {} gradients are "
           "that small; the largest, {}, is {:.2g}.",
           least.name, typical_size(least), threshold_, vanished.size(), gradients.size(), most.name,
           typical_size(most));
  }

 private:
  double threshold_;
  int saves_ = 0;
  std::map<std::string, double> sizes_;
  Convergence convergence_;
};

class WeightUpdateRatio : public TensorRule {
 public:
  explicit WeightUpdateRatio(Parameters& parameters)
      : TensorRule(parameters, {Role::weight}),
        large_(parameters.number("large_threshold", 10)),
        small_(parameters.number("small_threshold", 1e-8)),
        epsilon_(parameters.number("epsilon", 1e-9)),
        least_steps_(parameters.number("num_steps", 1)) {
    // To tell a frozen weight from a stuck one.
    needs.costly.roles.insert(Role::gradient);
    lack = "no trained weight was captured at two steps";
  }

  void observe(const Step& step) override {
    convergence_.observe(step);
    std::set<std::string_view> trained;
    for (const Summary& tensor : step.tensors) {
      if (tensor.role == Role::gradient)
        trained.insert(std::string_view(tensor.name).substr(tensor.name.find('/') + 1));
    }
    for (const Summary* weight : chosen_in(step)) {
      const auto [entry, is_new] =
          histories_.try_emplace(weight->name, History{step.mode_step, weight->abs_mean == 0});
      History& history = entry->second;
      if (weight->change.size() != 3 ||
          (is_usual_ && !trained.empty() && !trained.contains(stem_of_gradient(weight->name))))
        continue;
      history.ratio += weight->change[0] / (weight->change[2] + epsilon_);
      if (static_cast<double>(step.mode_step - history.since) >= least_steps_) judge(step, *weight, history);
    }
  }

 private:
  struct History {
    int64_t since = 0;
    // Any step is large beside zero.
    bool began_at_zero = false;
    double ratio = 0;
  };

  void judge(const Step& step, const Summary& weight, History& history) {
    has_judged = true;
    const int64_t steps = step.mode_step - std::exchange(history.since, step.mode_step);
    const double ratio = std::exchange(history.ratio, 0);
    if (ratio > large_ && !history.began_at_zero) {
      report(step.global, "Lower the learning rate, or clip the gradients.",
             "{} changed by {:.3g} times its own size in {} steps, over {:g}.", weight.name, ratio, steps,
             large_);
    }
    // A warm-up's first updates can be lost in rounding.
    if (persists(weight,
                 ratio < small_ && step.mode_step >= 10 && !convergence_.has_converged() &&
                     !is_query_or_key(weight),
                 2)) {
      report(step.global,
             "Raise the learning rate, and check that optimizer.step() is called and that the optimiser has "
             "this weight.",
             "{} changed by {:.3g} of its size in {} steps, under {:g}, as it did the time before.",
             weight.name, ratio, steps, small_);
    }
  }

  double large_;
  double small_;
  double epsilon_;
  double least_steps_;
  Convergence convergence_;
  std::map<std::string, History> histories_;
};

class PoorWeightInitialization : public TensorRule {
 public:
  explicit PoorWeightInitialization(Parameters& parameters)
      : TensorRule(parameters, {Role::relu_input}, "activation_inputs_regex"),
        threshold_(parameters.number("threshold", 10)),
        least_range_(parameters.number("distribution_range", 0.001)),
        patience_(parameters.number("patience", 5)),
        steps_(parameters.number("steps", 10)) {
    needs.costly.roles.insert({Role::weight, Role::gradient});
    needs.classes = true;
    lack = "no weight, gradient or ReLU input was captured in the first steps";
  }

  void observe(const Step& step) override {
    if (!step.is_training() || static_cast<double>(step.mode_step) > steps_) return;
    if (!step.losses.empty() && step.losses.begin()->second.count > 0)
      losses_.push_back(step.losses.begin()->second.mean());
    const auto is_evidence = [](const Summary& tensor) {
      return tensor.role == Role::weight || tensor.role == Role::gradient;
    };
    if (std::ranges::none_of(step.tensors, is_evidence) && chosen_in(step).empty()) return;
    has_judged = true;
    if (step.mode_step == 0) {
      check_symmetry(step);
      check_variances(step);
      check_first_loss(step);
    }
    check_gradients(step);
  }

 private:
  static constexpr const char* remedy =
      "Use the framework's default initialisation, or He's for ReLUs and Xavier's for tanh.";

  // One zero matrix in a branch is a technique; nothing but constant ones cannot break their symmetry.
  void check_symmetry(const Step& step) {
    std::vector<const Summary*> constant;
    size_t matrices = 0;
    for (const Summary& tensor : step.tensors) {
      if (tensor.role != Role::weight || !tensor.is_matrix() || tensor.count < 2) continue;
      ++matrices;
      if (tensor.variance == 0 && tensor.is_finite()) constant.push_back(&tensor);
    }
    if (constant.size() >= 2 && 2 * constant.size() > matrices)
      report(step.global, remedy,
             "Every value of {} starts as {:g}, and {} of {} matrices are constant, so their units will all "
             "learn the same.",
             constant[0]->name, constant[0]->mean, constant.size(), matrices);
  }

  // From layer to layer, and twice in one direction, since a bottleneck or the first layer may differ once.
  void check_variances(const Step& step) {
    const std::vector<const Summary*> layers = chosen_in(step);
    const size_t run = is_usual_ && layers.size() > 2 ? 2 : 1;
    for (size_t last = run; last < layers.size(); ++last) {
      const Summary& before = *layers[last - run];
      const Summary& after = *layers[last];
      const double ratio = std::pow(after.variance / before.variance, 1 / static_cast<double>(run));
      // A default layer of PyTorch's shrinks it about sixfold, and sometimes more.
      const double limit = is_usual_ && run == 1 ? 3 * threshold_ : threshold_;
      if (ratio > limit || 1 / ratio > 1.5 * limit)
        report(step.global, remedy,
               "The variance goes from {:.3g} at {} to {:.3g} at {}, by a factor of over {:g} a layer.",
               before.variance, before.name, after.variance, after.name, threshold_);
    }
  }

  // A classifier should start out unsure, with a loss near the logarithm of its number of classes.
  void check_first_loss(const Step& step) {
    if (step.confusion.empty() || losses_.empty()) return;
    int64_t classes = 2;
    for (const auto& [cell, count] : step.confusion)
      classes = std::max({classes, cell.first + 1, cell.second + 1});
    const double guessing = std::log(static_cast<double>(classes));
    // Unscaled inputs do the same to weights of the usual size.
    for (const Summary& tensor : step.tensors) {
      if (tensor.role != Role::weight || tensor.shape.size() != 2 || losses_[0] < 5 * guessing) continue;
      const auto narrower = static_cast<double>(std::min(tensor.shape[0], tensor.shape[1]));
      if (tensor.variance * narrower > threshold_ && !is_table(tensor))
        report(step.global, remedy,
               "The first loss is {:.4g}, where guessing gives {:.3g}, and {} starts with a deviation of "
               "{:.3g}, "
               "where {:.2g} would keep its inputs' scale.",
               losses_[0], guessing, tensor.name, std::sqrt(tensor.variance), 1 / std::sqrt(narrower));
    }
  }

  void check_gradients(const Step& step) {
    const Summary* widest = nullptr;
    for (const Summary& tensor : step.tensors) {
      if (tensor.role == Role::gradient && tensor.is_matrix() &&
          (widest == nullptr || tensor.spread > widest->spread))
        widest = &tensor;
    }
    if (widest == nullptr || static_cast<double>(losses_.size()) <= std::max(0.0, patience_)) return;
    // A loss that is small from the start has small gradients.
    const double first = std::abs(losses_.front());
    if (widest->spread < least_range_ * std::min(1.0, first) &&
        std::abs(losses_.back() - losses_.front()) < 0.05 * first)
      report(
          step.global, remedy,
          "No gradient spans more than {:.2g} ({}), under {:g}, and the loss has gone from {:.4g} to {:.4g}.",
          widest->spread, widest->name, least_range_, losses_.front(), losses_.back());
  }

  double threshold_;
  double least_range_;
  double patience_;
  double steps_;
  std::vector<double> losses_;
};

}  // namespace

Makers parameter_rules() {
  return {{"VanishingGradient", make<VanishingGradient>},
          {"WeightUpdateRatio", make<WeightUpdateRatio>},
          {"PoorWeightInitialization", make<PoorWeightInitialization>}};
}

}  // namespace clary::debug
