#include "debug/monitor.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/log.h"

namespace clary::debug {
namespace {

using namespace std::chrono_literals;

constexpr size_t most_points = 2000;

void add_point(std::vector<RunSummary::Point>& curve, RunSummary::Point point) {
  if (curve.size() >= most_points) {
    for (size_t index = 0; index < most_points / 2; ++index)
      curve[index] = {curve[2 * index + 1].step, (curve[2 * index].value + curve[2 * index + 1].value) / 2};
    curve.resize(most_points / 2);
  }
  curve.push_back(point);
}

}  // namespace

void trace_losses(const Step& step, RunSummary& run) {
  if (step.losses.empty() || step.losses.begin()->second.count == 0) return;
  const double loss = step.losses.begin()->second.mean();
  if (step.is_training()) add_point(run.training_loss, {step.mode_step, loss});
  if (step.mode == Mode::eval)
    add_point(run.validation_loss, {run.training_loss.empty() ? 0 : run.training_loss.back().step, loss});
}

Monitor::Monitor(Settings settings)
    : settings_(std::move(settings)),
      reader_(settings_.tensors, Plan(settings_).saturation),
      run_{.name = settings_.name, .facts = settings_.facts} {
  std::vector<RuleConfig> profiler_rules;
  for (const RuleConfig& config : settings_.rules)
    is_profiler_rule(config.rule) ? profiler_rules.push_back(config) : void(judges_.emplace_back(config));
  if (settings_.profiler) {
    sampler_.emplace(settings_.samples, settings_.hosts);
    sample_seconds_ =
        json_member<double>(*settings_.profiler, "ProfilingIntervalInMilliseconds").value_or(500) / 1000;
  }
  if (!profiler_rules.empty() || !settings_.reports.empty())
    profiler_.emplace(settings_.samples, settings_.framework(), profiler_rules);
}

std::chrono::milliseconds Monitor::update(bool has_ended) {
  if (sampler_ && !has_ended && since_sample_.seconds() >= 0.98 * sample_seconds_) {
    since_sample_ = {};
    sampler_->sample();
  }
  if (!judges_.empty() || !settings_.reports.empty()) {
    reader_.read_new_steps(
        [&](const Step& step) {
          since_progress_ = {};
          trace_losses(step, run_);
          for (Judge& judge : judges_) judge.observe(step);
        },
        has_ended);
  }
  std::error_code absent;
  const fs::file_time_type progress = fs::last_write_time(settings_.progress_file(), absent);
  if (std::exchange(last_progress_, progress) != progress) since_progress_ = {};
  for (Judge& judge : judges_) has_ended ? judge.finish() : judge.observe_silence(since_progress_.seconds());
  if (has_ended) sampler_.reset();
  if (profiler_) profiler_->update(has_ended);
  if (has_ended || age_.seconds() >= next_report_) write_reports(has_ended);
  const double until_sample = sampler_ ? sample_seconds_ - since_sample_.seconds() : 1;
  return std::clamp(std::chrono::milliseconds(std::lround(1000 * until_sample)), 1ms,
                    judges_.empty() ? 1000ms : 250ms);
}

std::vector<Verdict> Monitor::verdicts() const {
  const std::vector<Verdict> profiled = profiler_ ? profiler_->verdicts() : std::vector<Verdict>();
  auto next_profiled = profiled.begin();
  auto next_judge = judges_.begin();
  std::vector<Verdict> all;
  all.reserve(settings_.rules.size());
  for (const RuleConfig& config : settings_.rules)
    all.push_back(is_profiler_rule(config.rule) ? *next_profiled++ : next_judge++->verdict());
  return all;
}

void Monitor::write_reports(bool has_ended) {
  next_report_ = age_.seconds() + std::clamp(age_.seconds() / 4, 2.0, 60.0);
  run_.has_ended = has_ended;
  run_.verdicts.clear();
  auto judge = judges_.begin();
  for (const RuleConfig& config : settings_.rules) {
    if (!is_profiler_rule(config.rule)) run_.verdicts.emplace_back(config.name, judge++->verdict());
  }
  for (const fs::path& folder : settings_.reports) {
    try {
      profiler_.value().write_report(folder, run_);
    } catch (const std::exception& error) {
      // The rules go on, and the next report may succeed.
      log::warning("cannot write the profiler's report: {}", error.what());
    }
  }
}

void run_monitor(const fs::path& settings_file) {
  Monitor monitor(read_settings(settings_file));
  std::vector<Verdict> told = monitor.verdicts();
  for (bool has_ended = false;;) {
    const std::chrono::milliseconds pause = monitor.update(has_ended);
    const std::vector<Verdict> verdicts = monitor.verdicts();
    for (size_t index = 0; index < verdicts.size(); ++index) {
      if (verdicts[index].status == std::exchange(told[index], verdicts[index]).status) continue;
      json::object line = stored_form(verdicts[index]);
      line["index"] = index;
      std::puts(to_json(line).c_str());
      std::fflush(stdout);
    }
    if (has_ended) return;
    pollfd input{STDIN_FILENO, POLLIN, 0};
    has_ended = poll(&input, 1, static_cast<int>(pause.count())) > 0;
  }
}

}  // namespace clary::debug
