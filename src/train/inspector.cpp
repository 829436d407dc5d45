#include "train/inspector.h"

#include <algorithm>

#include "base/log.h"
#include "base/user_folders.h"
#include "models/scores.h"
#include "nn/timed_kernels.h"

namespace clary::train {
namespace {

using debug::DataType;
using debug::Role;

constexpr const char* loss_name = "loss";

nn::View view_of_whole_numbers(std::span<const int> numbers) {
  return {const_cast<int*>(numbers.data()), nn::Type::f32, 1, static_cast<int>(numbers.size())};
}

}  // namespace

template <class Action>
void Inspector::guarded(const Action& action) {
  try {
    if (capture_) action(capture_->recorder);
  } catch (const std::exception& error) {
    log::warning("the debugger has stopped watching: {}", error.what());
    capture_.reset();
  }
}

Inspector::Inspector(const models::Model& model, bool makes_checks) : model_(model) {
  const std::optional<std::string> file = first_variable({debug::settings_variable});
  const std::vector<debug::RuleConfig> rules =
      makes_checks ? debug::default_rules() : std::vector<debug::RuleConfig>();
  for (const debug::RuleConfig& rule : rules) checks_.emplace_back(rule.name, rule);
  if (!file && !makes_checks) return;
  try {
    capture_ = debug::Capture::begin(file ? debug::read_settings(*file) : debug::Settings(), rules,
                                     [this](const debug::Step& step) {
                                       for (auto& [name, judge] : checks_) judge.observe(step);
                                       warn_of_findings();
                                     });
  } catch (const std::exception& error) {
    log::warning("the debugger cannot watch: {}", error.what());
  }
}

void Inspector::warn_of_findings() {
  std::erase_if(checks_, [](const auto& check) {
    const debug::Verdict& verdict = check.second.verdict();
    if (verdict.status == debug::Verdict::Status::issues_found)
      log::warning("{}, at step {}: {} {}", check.first, verdict.step, verdict.details, verdict.remedy);
    return verdict.status != debug::Verdict::Status::in_progress;
  });
}

void Inspector::inspect_data(const DataFacts& facts, bool is_resumed) {
  guarded([&](debug::Recorder& recorder) {
    recorder.set_fact("truncation", json::object{{"cut", facts.cut_rows},
                                                 {"rows", facts.training_rows},
                                                 {"limit", model_.config.max_length}});
    // The engine's own loop cannot make these mistakes.
    recorder.set_fact("unoptimized", json::array());
    recorder.set_fact("stale_gradients", 0);
    if (is_resumed) recorder.set_fact("resumed", true);
    if (facts.validation_rows == 0) return;
    recorder.set_fact("training_mode", 0);
    if (facts.leaked_rows)
      recorder.set_fact("leak", json::object{{"seen", *facts.leaked_rows}, {"rows", facts.validation_rows}});
  });
}

const kernels::Kernels& Inspector::begin_step() {
  times_operators_ = false;
  guarded([&](debug::Recorder&) {
    times_operators_ = capture_->begin_step(debug::Mode::train, phase_start_ = debug::now_in_microseconds());
  });
  if (!times_operators_) return model_.kernels;
  return nn::timed_kernels(model_.kernels,
                           [this](const char* name, std::chrono::duration<double, std::micro> duration) {
                             guarded([&](debug::Recorder&) {
                               capture_->timeline.value().add_operator(
                                   {name, debug::now_in_microseconds() - std::llround(duration.count()),
                                    duration.count(), duration.count()});
                             });
                           });
}

void Inspector::end_phase(debug::Phase phase) {
  guarded([&](debug::Recorder&) {
    if (!capture_->timeline) return;
    const debug::Microseconds start = std::exchange(phase_start_, debug::now_in_microseconds());
    const debug::Microseconds duration = phase_start_ - start;
    capture_->timeline->add_phase(phase, start, duration);
    if (times_operators_ && phase == debug::Phase::optimizer)
      capture_->timeline->add_operator(
          {"adamw", start, static_cast<double>(duration), static_cast<double>(duration)});
  });
}

void Inspector::offer(const std::string& name, Role role, const nn::View& view, bool is_vector) {
  guarded([&](debug::Recorder& recorder) {
    if (!view || !recorder.wants(name, role)) return;
    const DataType type = role == Role::input || role == Role::label ? DataType::i32
                          : view.type == nn::Type::bf16              ? DataType::bf16
                                                                     : DataType::f32;
    recorder.add_tensor(
        name, role,
        {type,
         is_vector ? std::vector<int64_t>{view.cols} : std::vector<int64_t>{view.rows, view.cols},
         {static_cast<const char*>(view.data), view.bytes()}});
  });
}

void Inspector::watch(nn::Pass& pass, const models::Batch& batch) {
  if (!capture_ || capture_->recorder.wanted_roles().empty()) return;
  offer("input_ids", Role::input, view_of_whole_numbers(batch.ids));
  if (!capture_ || !capture_->recorder.wanted_roles().contains(Role::activation)) return;
  pass.observe_input = [this](const nn::Linear& layer, const nn::Tensor& input) {
    const auto module = std::ranges::find(model_.network.modules(), &layer, &models::Module::linear);
    offer(module->names[0] + "_input_0", Role::activation, input);
  };
}

void Inspector::inspect_answers(const nn::View& logits, std::span<const int> targets) {
  offer("labels", Role::label, view_of_whole_numbers(targets), true);
  offer("predictions", Role::prediction, logits);
  guarded([&](debug::Recorder& recorder) {
    const std::vector<int64_t> labels(targets.begin(), targets.end());
    std::vector<int64_t> answers(labels.size());
    for (int row = 0; row < logits.rows; ++row)
      answers[row] = models::index_of_highest({logits.row(row), static_cast<size_t>(logits.cols)});
    recorder.add_classes(labels, answers);
  });
}

// A checkpoint's query, key and value are one matrix here.
void Inspector::offer_parameter(const models::Module& module, const nn::Tensor& tensor, bool is_bias) {
  const bool is_vector = is_bias || module.role == models::Module::Role::norm;
  const auto parts = static_cast<int>(module.names.size());
  for (int part = 0; part < parts; ++part) {
    const auto part_of = [&](const nn::View& whole) {
      return is_vector ? whole.col_range(part * whole.cols / parts, whole.cols / parts)
                       : whole.row_range(part * whole.rows / parts, whole.rows / parts);
    };
    const std::string name = module.names[part] + (is_bias ? ".bias" : ".weight");
    offer(name, is_vector ? Role::bias : Role::weight, part_of(tensor), is_vector);
    if (tensor.gradient && tensor.gradient->value())
      offer("gradient/" + name, Role::gradient, part_of(tensor.gradient->value()), is_vector);
  }
}

void Inspector::inspect_step(double loss, double targets) {
  if (capture_ && !capture_->recorder.wanted_roles().empty()) {
    for (const models::Module& module : model_.network.modules()) {
      offer_parameter(module, *module.weight, false);
      if (module.bias != nullptr) offer_parameter(module, *module.bias, true);
    }
  }
  guarded([&](debug::Recorder& recorder) {
    recorder.add_loss(loss_name, loss, targets);
    phase_start_ = debug::now_in_microseconds();
  });
}

void Inspector::inspect_evaluation(const Answers& answers, double loss, debug::Microseconds start) {
  guarded([&](debug::Recorder&) { capture_->begin_step(debug::Mode::eval, phase_start_ = start); });
  times_operators_ = false;
  end_phase(debug::Phase::forward);
  if (!answers.targets.empty()) inspect_answers(answers.view(), answers.targets);
  guarded([&](debug::Recorder& recorder) { recorder.add_loss(loss_name, loss, 1); });
}

void Inspector::finish(bool is_complete) {
  guarded([&](debug::Recorder& recorder) {
    recorder.finish();
    if (!is_complete) return;
    for (auto& [name, judge] : checks_) judge.finish();
    warn_of_findings();
  });
  capture_.reset();
}

}  // namespace clary::train
