#include "debug/recorder.h"

#include <algorithm>
#include <cmath>

namespace clary::debug {
namespace {

constexpr int64_t longest_gap = 500;
constexpr size_t most_loss_names = 16;
constexpr size_t most_confusion_cells = 100'000;

// Every step to the tenth, then every fifth, then a twentieth further on: 100,000 steps save about 300.
int64_t cheap_step_after(int64_t step) {
  return step + (step < 10 ? 1 : std::clamp<int64_t>(step / 20, 5, longest_gap));
}

// 0, 4, 10, 19, 32, 52, 82...
int64_t costly_step_after(int64_t step) { return step + std::min(4 + step / 2, longest_gap); }

const std::set<Reduction>& usual_reductions() {
  static const std::set<Reduction> reductions{Reduction("abs_mean"), Reduction("mean"), Reduction("std"),
                                              Reduction("min"), Reduction("max")};
  return reductions;
}

}  // namespace

Recorder::Recorder(const Settings& settings, Plan plan, std::function<void(const Step&)> on_step)
    : plan_(std::move(plan)), on_step_(std::move(on_step)), summarizer_(plan_.saturation) {
  if (settings.tensors.empty()) return;
  std::map<std::string, std::vector<std::string>> patterns;
  for (const Collection& collection : plan_.collections)
    patterns[collection.name] = collection.members.pattern_texts();
  // smdebug reads the collections once, which may be before the first gradient.
  patterns["gradients"].emplace_back("^gradients?/");
  writer_.emplace(settings.tensors,
                  settings.tensorboard.empty() ? settings.tensors / "tensorboard" : settings.tensorboard,
                  std::move(patterns));
  next_step_ = writer_->next_step();
  for (size_t mode = 0; mode < tallies_.size(); ++mode)
    tallies_.at(mode).next_step = writer_->next_step_in(static_cast<Mode>(mode));
}

bool Recorder::needs(bool Needs::* need) const {
  return std::ranges::any_of(plan_.needs, need) || std::ranges::any_of(plan_.quiet_needs, need);
}

bool Recorder::is_due(const Collection& collection) const {
  return writer_ && collection.is_saved &&
         collection.schedules.at(static_cast<size_t>(step_.mode)).has(step_.mode_step);
}

int64_t Recorder::begin_step(Mode mode) {
  // A script that evaluates at every step would otherwise save every step.
  const bool is_rested = training_steps_ - last_evaluation_ > training_steps_ / 200;
  const bool changes_mode = mode != step_.mode;
  if (changes_mode && step_.mode == Mode::eval && is_rested) last_evaluation_ = training_steps_;
  end_step(changes_mode && is_rested, false);

  step_ = {next_step_++, mode, tally(mode).next_step++};
  is_open_ = true;
  is_cheap_due_ = step_.is_training() && training_steps_ >= next_cheap_;
  is_costly_due_ = step_.is_training() && training_steps_ >= next_costly_;
  if (is_cheap_due_) next_cheap_ = cheap_step_after(training_steps_);
  if (is_costly_due_) next_costly_ = costly_step_after(training_steps_);
  training_steps_ += step_.is_training() ? 1 : 0;

  wanted_roles_.clear();
  for (const Collection& collection : plan_.collections) {
    if (is_due(collection)) wanted_roles_.merge(plan_.roles_of(collection.members));
  }
  for (const std::vector<Needs>* group : {&plan_.needs, &plan_.quiet_needs}) {
    for (const Needs& need : *group) {
      if (is_cheap_due_) wanted_roles_.merge(plan_.roles_of(need.cheap));
      if (is_costly_due_) wanted_roles_.merge(plan_.roles_of(need.costly));
    }
  }
  if (is_cheap_due_ && writer_ && plan_.saves_losses_often) wanted_roles_.insert(Role::metric);
  wanted_roles_.erase(Role::loss);
  return step_.mode_step;
}

Recorder::Use Recorder::use_of(const std::string& name, Role role,
                               const std::vector<std::string>& collections) const {
  Use use;
  bool is_users = false;
  for (const Collection& collection : plan_.collections) {
    if (!collection.is_saved || std::ranges::count(collections, collection.name) == 0) continue;
    is_users = true;
    if (!is_due(collection)) continue;
    use.is_whole =
        use.is_whole || collection.reductions.empty() || role == Role::loss || role == Role::metric;
    use.reductions.insert(collection.reductions.begin(), collection.reductions.end());
  }
  const bool is_scalar = role == Role::loss || role == Role::metric;
  use.is_whole = use.is_whole || (is_scalar && writer_ && plan_.saves_losses_often && is_cheap_due_);
  const auto is_needed = [&](const Needs& need) {
    return (is_cheap_due_ && need.cheap.matches(name, role, collections)) ||
           (is_costly_due_ && need.costly.matches(name, role, collections));
  };
  // A tensor that the user saves has exactly the user's steps, so that each of them has its value.
  if (writer_ && !is_users && std::ranges::any_of(plan_.needs, is_needed))
    use.reductions = usual_reductions();
  use.is_summarized =
      std::ranges::any_of(plan_.needs, is_needed) || std::ranges::any_of(plan_.quiet_needs, is_needed);
  return use;
}

bool Recorder::wants(const std::string& name, Role role) const {
  if (!is_open_ || !wanted_roles_.contains(role) || step_names_.contains(name)) return false;
  const Use use = use_of(name, role, plan_.collections_of(name, role));
  return use.is_summarized || use.is_whole || !use.reductions.empty();
}

void Recorder::add_tensor(const std::string& name, Role role, const TensorView& tensor) {
  std::vector<std::string> collections = plan_.collections_of(name, role);
  const Use use = use_of(name, role, collections);
  const bool is_written = use.is_whole || !use.reductions.empty();
  if (!is_open_ || (!is_written && !use.is_summarized) || !step_names_.insert(name).second) return;
  Summary summary =
      use.is_summarized ? summarizer_.summarize(name, role, tensor) : Summary{statistics_of(tensor)};
  if (writer_ && is_written) {
    writer_->enrol(name, collections);
    if (use.is_whole) writer_->add_tensor(step_, name, tensor);
    for (const Reduction& reduction : use.reductions) {
      const double value = reduction.of(tensor, summary);
      writer_->add_tensor(step_, reduction.name_for(name), view_of(DataType::f64, {}, &value, 1));
    }
    if (role == Role::metric && summary.count == 1)
      writer_->add_scalar(step_.mode, training_steps_, name, tensor.at(0));
  }
  summary.collections = std::move(collections);
  if (use.is_summarized) step_.tensors.push_back(std::move(summary));
}

void Recorder::add_loss(const std::string& name, double value, double weight) {
  Tally& own = tally(step_.mode);
  if (!is_open_ || !(weight > 0) ||
      (own.last_losses.size() >= most_loss_names && !own.last_losses.contains(name)))
    return;
  const auto [last, is_first] = own.last_losses.try_emplace(name);
  own.losses[name].add(value, weight, is_first ? std::nullopt : std::optional(last->second));
  last->second = value;
  step_losses_[name].add({1, weight, weight * value});
  // Saved at once, and not at the next step, which a dying run may never take.
  if (std::isfinite(value) || !step_.is_training() || alarms_ > 0) return;
  ++alarms_;
  next_costly_ = training_steps_;
  end_step(true, false);
}

void Recorder::add_classes(std::span<const int64_t> labels, std::span<const int64_t> predictions) {
  Confusion& confusion = tally(step_.mode).confusion;
  for (size_t row = 0;
       row < std::min(labels.size(), predictions.size()) && confusion.size() < most_confusion_cells; ++row) {
    if (labels[row] >= 0) ++confusion[{labels[row], predictions[row]}];
  }
}

void Recorder::add_rows(std::span<const uint64_t> fingerprints) {
  if (step_.is_training()) leaks_.add_training(fingerprints);
  if (step_.mode == Mode::eval) leaks_.add_evaluation(fingerprints);
}

void Recorder::set_fact(const std::string& name, json::value value) {
  has_new_facts_ = has_new_facts_ || !facts_.contains(name) || facts_.at(name) != value;
  facts_[name] = std::move(value);
}

void Recorder::hand_over_tally(bool is_last) {
  Tally& own = tally(step_.mode);
  step_.losses = std::exchange(own.losses, {});
  step_.confusion = std::exchange(own.confusion, {});
  if (const auto leak = step_.mode == Mode::eval || is_last ? leaks_.count(is_last) : std::nullopt)
    set_fact("leak", json::object{{"seen", leak->seen}, {"rows", leak->rows}});
  if (std::exchange(has_new_facts_, false)) step_.facts = facts_;
  for (const auto& [name, window] : step_.losses) {
    if (writer_)
      writer_->add_scalar(step_.mode, training_steps_, name, window.non_finite > 0 ? NAN : window.mean());
  }
}

void Recorder::end_step(bool ends_stretch, bool is_last) {
  if (!is_open_) return;
  is_cheap_due_ = is_cheap_due_ || ends_stretch;
  for (const auto& [name, window] : std::exchange(step_losses_, {})) {
    const auto value = static_cast<float>(window.mean());
    if (is_cheap_due_ || is_costly_due_ || writer_)
      add_tensor(name, Role::loss, view_of(DataType::f32, {}, &value, 1));
  }
  is_open_ = false;
  wanted_roles_.clear();
  if (is_cheap_due_) hand_over_tally(is_last);
  if (std::exchange(step_names_, {}).empty() && !is_cheap_due_) return;
  if (writer_) writer_->commit(step_);
  if (on_step_) on_step_(step_);
}

void Recorder::finish() { end_step(true, true); }

}  // namespace clary::debug
