#include <algorithm>
#include <cmath>

#include "debug/rules/rule.h"

// Rules about what flows through the model.
namespace clary::debug {
namespace {

// Too many of a layer's units pass no gradient.
class IdleUnits : public TensorRule {
 public:
  void observe(const Step& step) override {
    convergence_.observe(step);
    for (const Summary* layer : chosen_in(step)) {
      if (layer->unit_rates.size() < 2 || layer->nans > 0) continue;
      has_judged = true;
      const auto idle =
          std::ranges::count_if(layer->unit_rates, [&](double rate) { return 100 * rate < inactivity_; });
      const double percent = 100 * static_cast<double>(idle) / static_cast<double>(layer->unit_rates.size());
      // One batch may well leave a unit idle, and a model that has learnt can spare some.
      if (persists(*layer, percent > layer_share_ && !convergence_.has_converged(), 2))
        report(step.global, remedy_,
               "{:.0f}% of the units of {} are {}, over {:g}%, as at the save before. Its values run from "
               "{:.3g} to {:.3g}.",
               percent, layer->name, state_, layer_share_, layer->minimum, layer->maximum);
    }
  }

 protected:
  IdleUnits(Parameters& parameters, std::set<Role> roles, double layer_share, double inactivity,
            const char* state, const char* remedy)
      : TensorRule(parameters, std::move(roles)),
        layer_share_(parameters.number("threshold_layer", layer_share)),
        inactivity_(parameters.number("threshold_inactivity", inactivity)),
        state_(state),
        remedy_(remedy) {}

 private:
  double layer_share_;
  double inactivity_;
  const char* state_;
  const char* remedy_;
  Convergence convergence_;
};

// Half of a deep layer's units are idle under a default initialisation, and it learns well.
class DeadRelu : public IdleUnits {
 public:
  explicit DeadRelu(Parameters& parameters)
      : IdleUnits(parameters, {Role::relu_output}, 75, 1, "never active",
                  "Lower the learning rate, check the biases' initial values and the inputs' scale, or use a "
                  "leaky ReLU or GELU.") {
    lack = "no ReLU's output was captured";
  }
};

// Even inputs a hundred times too large fall within the limits now and then, so "mostly" is enough.
class SaturatedActivation : public IdleUnits {
 public:
  explicit SaturatedActivation(Parameters& parameters)
      : IdleUnits(parameters, {Role::tanh_input, Role::sigmoid_input}, 50, 50, "saturated",
                  "Normalise the inputs, start with smaller weights, or lower the learning rate.") {
    const SaturationLimits usual;
    needs.saturation = SaturationLimits{{parameters.number("threshold_tanh_min", usual.tanh.first),
                                         parameters.number("threshold_tanh_max", usual.tanh.second)},
                                        {parameters.number("threshold_sigmoid_min", usual.sigmoid.first),
                                         parameters.number("threshold_sigmoid_max", usual.sigmoid.second)}};
    lack = "no input of a tanh or a sigmoid was captured";
  }
};

class CheckInputImages : public TensorRule {
 public:
  explicit CheckInputImages(Parameters& parameters)
      : TensorRule(parameters, {Role::input}, "regex"),
        threshold_(parameters.number("threshold_mean", 0.2)),
        samples_(parameters.number("threshold_samples", 500)) {
    parameters.ignore({"channel"});
    std::swap(needs.cheap, needs.costly);
    lack = "fewer than 50 images were captured";
  }

  void observe(const Step& step) override {
    for (const Summary* batch : chosen_in(step)) {
      if (batch->shape.size() < 3 || !batch->frequent.empty()) continue;
      name_ = batch->name;
      images_ += static_cast<double>(batch->shape[0]);
      sum_ += static_cast<double>(batch->shape[0]) * batch->mean;
    }
    if (images_ >= samples_) judge(step.global);
  }

  void finish(int64_t last_step) override {
    if (images_ >= 50) judge(last_step);
  }

 private:
  void judge(int64_t step) {
    has_judged = images_ > 0;
    if (std::abs(sum_ / images_) > threshold_)
      report(step, "Subtract the training images' mean and divide by their deviation.",
             "The mean of {} is {:.3g} over {} images, further from 0 than {:g}.", name_, sum_ / images_,
             images_, threshold_);
  }

  double threshold_;
  double samples_;
  std::string name_;
  double images_ = 0;
  double sum_ = 0;
};

class NLPSequenceRatio : public TensorRule {
 public:
  explicit NLPSequenceRatio(Parameters& parameters) : TensorRule(parameters, {Role::input}) {
    const std::vector<std::string> tokens =
        parameters.has("token_values") ? parameters.list("token_values") : std::vector<std::string>{"0"};
    const std::vector<std::string> limits = parameters.list("token_thresholds_percent");
    for (size_t index = 0; index < tokens.size(); ++index) {
      Parameters entry(
          "NLPSequenceRatio",
          {{"token_values", tokens[index]},
           {"token_thresholds_percent", limits.empty() ? "" : limits[std::min(index, limits.size() - 1)]}});
      watched_[std::llround(entry.number("token_values", 0))].limit =
          entry.number("token_thresholds_percent", 50);
    }
    std::swap(needs.cheap, needs.costly);
    lack = "no batch of token ids was captured";
  }

  void observe(const Step& step) override {
    for (const Summary* batch : chosen_in(step)) {
      if (batch->frequent.empty()) continue;
      name_ = batch->name;
      tokens_ += batch->count;
      for (size_t index = 0; index + 1 < batch->frequent.size(); index += 2) {
        if (watched_.contains(batch->frequent[index]))
          watched_[batch->frequent[index]].count += static_cast<double>(batch->frequent[index + 1]);
      }
      if (++batches_ >= 10) finish(step.global);
    }
  }

  void finish(int64_t last_step) override {
    has_judged = tokens_ > 0;
    for (const auto& [token, entry] : watched_) {
      if (100 * entry.count > entry.limit * tokens_)
        report(last_step,
               "If it is padding, pad each batch only to its longest text and group texts by length; if it "
               "is the unknown token, check the tokenizer.",
               "The token {} is {:.0f}% of {}, over {:g}%.", token, 100 * entry.count / tokens_, name_,
               entry.limit);
    }
  }

 private:
  struct Watched {
    double limit = 0;
    double count = 0;
  };

  std::map<int64_t, Watched> watched_;
  std::string name_;
  double tokens_ = 0;
  int batches_ = 0;
};

}  // namespace

Makers activation_rules() {
  return {{"DeadRelu", make<DeadRelu>},
          {"SaturatedActivation", make<SaturatedActivation>},
          {"CheckInputImages", make<CheckInputImages>},
          {"NLPSequenceRatio", make<NLPSequenceRatio>}};
}

}  // namespace clary::debug
