#include <algorithm>
#include <cmath>

#include "debug/rules/history.h"
#include "debug/rules/rule.h"

// Rules about the loss. They compare means of many steps, so that one batch's luck decides nothing.
namespace clary::debug {
namespace {

// How much lower the later is, in standard errors. The later one's noise is the less inflated by a trend.
double significance(const LossWindow& earlier, const LossWindow& later) {
  return (earlier.mean() - later.mean()) /
         std::sqrt(later.noise_variance() * (1 / earlier.count + 1 / later.count) + 1e-300);
}

class LossRule : public Rule {
 protected:
  explicit LossRule(Parameters& parameters) {
    for (std::string& collection : parameters.list("collection_names"))
      needs.cheap.collections.insert(std::move(collection));
    needs.cheap.add_patterns(parameters.text("tensor_regex"));
    if (needs.cheap.is_empty()) needs.cheap.roles = {Role::loss};
  }

  // Other scalars that the user names are seen only at the steps that are saved.
  std::map<std::string, LossWindow> losses_in(const Step& step) {
    static const std::vector<std::string> collections{"losses"};
    std::map<std::string, LossWindow> losses;
    for (const auto& entry : step.losses) {
      if (needs.cheap.matches(entry.first, Role::loss, collections)) losses.insert(entry);
    }
    for (const Summary& tensor : step.tensors) {
      if (tensor.role == Role::loss || tensor.count != 1 ||
          !needs.cheap.matches(tensor.name, tensor.role, tensor.collections))
        continue;
      losses[tensor.name] = as_one_sample(tensor.name, tensor.is_finite() ? tensor.mean : NAN);
    }
    return losses;
  }

  LossWindow as_one_sample(const std::string& name, double value) {
    const auto [last, is_first] = last_samples_.try_emplace(name);
    LossWindow window;
    window.add(value, 1, is_first ? std::nullopt : std::optional(last->second));
    last->second = value;
    return window;
  }

 private:
  std::map<std::string, double> last_samples_;
};

class LossNotDecreasing : public LossRule {
 public:
  explicit LossNotDecreasing(Parameters& parameters)
      : LossRule(parameters),
        watches_plateau_(parameters.has("num_steps") || parameters.has("diff_percent")),
        span_(std::max(1.0, parameters.number("num_steps", 10))),
        least_fall_(parameters.number("diff_percent", 0.1) / 100),
        most_rise_(parameters.number("increase_threshold_percent", 5) / 100),
        is_validation_(mode_named(parameters.text("mode", "TRAIN")) == Mode::eval) {
    if (parameters.flag("use_losses_collection", !parameters.has("tensor_regex")))
      needs.cheap.roles = {Role::loss};
    needs.classes = true;
    lack = is_validation_ ? "fewer than 4 evaluations gave a loss"
                          : fmt::format("fewer than {} training steps gave a loss", shortest());
  }

  void observe(const Step& step) override {
    is_resumed_ = is_resumed_ || step.facts.contains("resumed");
    if (is_validation_ ? step.mode != Mode::eval : !step.is_training()) return;
    if (ClassCounts counts; !step.confusion.empty()) {
      counts.add(step.confusion);
      classes_.add(counts, counts.rows);
    }
    const int64_t steps = step.mode_step - last_mode_step_;
    for (auto& [name, window] : losses_in(step)) {
      last_mode_step_ = step.mode_step;
      if (window.non_finite > 0)
        report(step.global, "Lower the learning rate or clip the gradients, and look for NaN in the data.",
               "{} is not a finite number.", name);
      if (window.count == 0) continue;
      // Each evaluation has the same batches, so their differences are not noise.
      if (is_validation_) window = as_one_sample(name, window.mean());
      History<LossWindow>& history = histories_[name];
      history.add(window, is_validation_ ? 1 : static_cast<double>(std::max<int64_t>(steps, 1)));
      judge(step.global, name, history, false);
    }
  }

  void finish(int64_t last_step) override {
    for (const auto& [name, history] : histories_) judge(last_step, name, history, true);
  }

 private:
  double shortest() const { return is_validation_ ? 4 : std::max(20.0, 2 * span_); }

  void judge(int64_t step, const std::string& name, const History<LossWindow>& history, bool has_ended) {
    const double length = history.length();
    const LossWindow late = history.between(0.7, 1);
    if (length < shortest() || history.between(0, 1).count < 4) return;
    has_judged = true;
    // A warm-up looks like a stall, so a run gets a long start unless the user has set the pace.
    const bool is_due = has_ended || length >= (is_validation_                             ? span_
                                                : watches_plateau_ || late.jitter_sum == 0 ? 5 * span_
                                                                                           : 1000);
    const LossWindow early = history.between(0, std::max(0.03, 2 / length));
    if (is_due || length >= 200 || late.mean() > 10 * std::abs(early.mean()))
      check_rise(step, name, history, early);
    if (!is_due) return;
    if (!is_resumed_) check_start(step, name, history, late);
    check_plateau(step, name, history, late, has_ended);
  }

  void check_rise(int64_t step, const std::string& name, const History<LossWindow>& history,
                  const LossWindow& early) {
    const LossWindow recent = history.between(0.8, 1);
    LossWindow best = early;
    for (int tenth = 0; tenth < 7; ++tenth) {
      const LossWindow stretch = history.between(tenth / 10.0, tenth / 10.0 + 0.15);
      if (tenth == 0 || stretch.mean() < best.mean()) best = stretch;
    }
    const double rise = recent.mean() - best.mean();
    const bool has_lost_much =
        rise > most_rise_ * std::abs(best.mean()) && rise > (early.mean() - best.mean()) / 2;
    if (has_lost_much && (significance(best, recent) < -4.5 || rise > 10 * std::abs(early.mean())))
      report(step,
             "Lower the learning rate, check that gradients are zeroed and that the loss has the right sign, "
             "and look at what changed in the data or the schedule.",
             "{} has risen from a mean of {:.4g} at its best to {:.4g}; it began at {:.4g}.", name,
             best.mean(), recent.mean(), early.mean());
  }

  void check_start(int64_t step, const std::string& name, const History<LossWindow>& history,
                   const LossWindow& late) {
    // A model that starts out well trained has little left to gain.
    if (!watches_plateau_ && late.mean() < 0.4 * classes_.between(0.7, 1).entropy()) return;
    const double needed = std::min(least_fall_ * 0.7 * history.length() / span_, std::max(0.03, least_fall_));
    for (const double share : {0.03, 0.12, 0.35}) {
      const LossWindow early = history.between(0, share);
      if (early.mean() - late.mean() > needed * std::abs(early.mean()) && significance(early, late) > 2.5)
        return;
    }
    report(step,
           "Check the learning rate, that optimizer.step() is called and reaches the weights, and that the "
           "labels belong to their inputs.",
           "{} has not fallen in {} {} by enough to count: its mean was {:.4g} in the first eighth and is "
           "{:.4g} in the last "
           "third, with noise of {:.2g}.",
           name, history.length(), is_validation_ ? "evaluations" : "steps", history.between(0, 0.12).mean(),
           late.mean(), std::sqrt(late.noise_variance()));
  }

  // Levelling off is how training ends. It is a fault only at the level of guessing, or if the user asks to
  // be told.
  void check_plateau(int64_t step, const std::string& name, const History<LossWindow>& history,
                     const LossWindow& late, bool has_ended) {
    const LossWindow middle = history.between(0.4, 0.7);
    const double fall = (middle.mean() - late.mean()) / std::abs(middle.mean());
    const double error = std::sqrt(2 * late.noise_variance() / late.count) / std::abs(middle.mean());
    if (watches_plateau_ && fall + std::max(0.0, 2 * error - 0.02) < least_fall_)
      report(step, "Stop here, or lower the learning rate.",
             "{} has levelled off: its mean went from {:.4g} to {:.4g}, a fall of under {:g}%.", name,
             middle.mean(), late.mean(), 100 * least_fall_);
    const ClassCounts counts = classes_.between(0.7, 1);
    if (counts.rows < 100 || counts.classes.size() < 2 || (!has_ended && significance(middle, late) > 3) ||
        late.mean() < 0.95 * counts.entropy())
      return;
    const double commonest = counts.leader(&ClassCounts::Class::labelled).second.labelled / counts.rows;
    // Learning random labels by heart gains a little too.
    const double margin =
        std::max(2 * std::sqrt(commonest * (1 - commonest) / counts.rows), 0.1 * (1 - commonest));
    if (counts.accuracy() < commonest + margin)
      report(step, "Check that the labels belong to their inputs, and try a lower learning rate.",
             "{} is still {:.4g}, hardly better than the {:.4g} of guessing; {:.1f}% of the answers "
             "are right, and the commonest class is {:.1f}% of the labels.",
             name, late.mean(), counts.entropy(), 100 * counts.accuracy(), 100 * commonest);
  }

  bool watches_plateau_;
  double span_;
  double least_fall_;
  double most_rise_;
  bool is_validation_;
  bool is_resumed_ = false;
  int64_t last_mode_step_ = -1;
  std::map<std::string, History<LossWindow>> histories_;
  History<ClassCounts> classes_;
};

// Judges each evaluation beside the training that led to it.
class ValidationRule : public LossRule {
 public:
  void observe(const Step& step) override {
    const std::map<std::string, LossWindow> losses = losses_in(step);
    if (losses.empty() || losses.begin()->second.count == 0) return;
    const auto& [name, window] = *losses.begin();
    if (step.is_training()) {
      first_training_ = first_training_.value_or(window.mean());
      training_.add(window, window.count);
      training_steps_ = step.mode_step + 1;
    } else if (step.mode == Mode::eval && training_.length() > 0) {
      // The end of the stretch, which is nearest to the model that was evaluated.
      judge(step.global, name, std::exchange(training_, {}).between(0.6, 1).mean(), window.mean());
    }
  }

 protected:
  explicit ValidationRule(Parameters& parameters) : LossRule(parameters) {
    lack = "no evaluation gave a loss after some training";
  }

  virtual void judge(int64_t step, const std::string& name, double training, double validation) = 0;

  std::optional<double> first_training_;
  int64_t training_steps_ = 0;

 private:
  History<LossWindow> training_;
};

class Overfit : public ValidationRule {
 public:
  explicit Overfit(Parameters& parameters)
      : ValidationRule(parameters),
        gap_is_enough_(parameters.has("ratio_threshold")),
        ratio_(parameters.number("ratio_threshold", 0.1)),
        patience_(parameters.number("patience")),
        start_(parameters.number("start_step", 0)) {}

  void finish(int64_t /*last_step*/) override {
    if (!patience_ && streak_ > 0) report_latest();
  }

 private:
  // Nearly every model does better on what it trains on. That harms only once validation gets worse.
  void judge(int64_t step, const std::string& name, double training, double validation) override {
    if (static_cast<double>(training_steps_) < start_) return;
    has_judged = true;
    const double untrained = first_training_.value_or(0);
    const double best = std::min(best_.value_or(untrained), untrained);
    const bool has_gap = validation - training > ratio_ * std::abs(training);
    const bool has_worsened =
        validation - best > std::max(0.25 * std::abs(best), 0.1 * std::abs(untrained)) &&
        training < 0.8 * best;
    best_ = std::min(best, validation);
    streak_ = has_gap && (gap_is_enough_ || has_worsened) ? streak_ + 1 : 0;
    latest_step_ = step;
    latest_ =
        fmt::format("{} is {:.4g} in validation and {:.4g} in training; its best in validation was {:.4g}.",
                    name, validation, training, *best_);
    // A bad evaluation or two often pass, as when batch norm's averages lag behind the weights.
    if (streak_ >= std::max(1.0, patience_.value_or(gap_is_enough_ ? 1 : 5))) report_latest();
  }

  void report_latest() {
    report(latest_step_,
           "Keep the weights from the best evaluation and stop earlier; more data, dropout or weight decay "
           "help.",
           "{}", latest_);
  }

  bool gap_is_enough_;
  double ratio_;
  std::optional<double> patience_;
  double start_;
  std::optional<double> best_;
  int streak_ = 0;
  int64_t latest_step_ = 0;
  std::string latest_;
};

class Overtraining : public ValidationRule {
 public:
  explicit Overtraining(Parameters& parameters)
      : ValidationRule(parameters),
        training_patience_(parameters.number("patience_train", 5)),
        validation_patience_(parameters.number("patience_validation", 10)),
        delta_(parameters.number("delta", 0.01)) {}

 private:
  struct Record {
    double best = INFINITY;
    int stale = 0;

    void add(double loss, double delta) {
      *this = loss < best - delta ? Record{loss, 0} : Record{best, stale + 1};
    }
  };

  void judge(int64_t step, const std::string& name, double training, double validation) override {
    has_judged = true;
    // In proportion for a loss that is small from the start.
    const double delta = delta_ * std::min(1.0, std::abs(first_training_.value_or(1)));
    training_record_.add(training, delta);
    validation_record_.add(validation, delta);
    if (validation_record_.stale >= validation_patience_ ||
        std::min(training_record_.stale, validation_record_.stale) >= training_patience_)
      report(
          step, "Stop earlier: these steps cost time and gain nothing.",
          "{} has not gained {:.2g} on its best in validation, {:.4g}, for {} evaluations; it is now {:.4g}.",
          name, delta, validation_record_.best, validation_record_.stale, validation);
  }

  double training_patience_;
  double validation_patience_;
  double delta_;
  Record training_record_;
  Record validation_record_;
};

}  // namespace

Makers loss_rules() {
  return {{"LossNotDecreasing", make<LossNotDecreasing>},
          {"Overfit", make<Overfit>},
          {"Overtraining", make<Overtraining>}};
}

}  // namespace clary::debug
