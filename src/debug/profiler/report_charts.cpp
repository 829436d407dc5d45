#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "debug/profiler/report.h"
#include "html/chart.h"
#include "html/page.h"

namespace clary::debug::profiling {
namespace {

constexpr size_t max_lines = 16;
constexpr size_t max_operator_rows = 15;

html::Line line_of(std::string name, const Curve& curve, double y_unit = 1, double x_unit = 1) {
  html::Line line{std::move(name)};
  for (const Curve::Point& point : curve.points())
    line.points.push_back({point.x / x_unit, point.y / y_unit});
  return line;
}

std::string percent_text(double percent) { return fmt::format("{:.0f}%", percent); }

std::string rate_text(double bytes) { return bytes_text(bytes) + "/s"; }

std::vector<std::string> spread_row(std::string name, const Distribution& values,
                                    std::string (*text)(double)) {
  return {std::move(name), text(values.mean()), text(values.quantile(0.5)), text(values.quantile(0.95)),
          text(values.max())};
}

html::Chart phase_chart(Mode mode, const ModeProfile& steps) {
  const double unit = steps.duration.values.mean() >= 1 ? 1 : 1e-3;
  html::Chart chart{.title = fmt::format("Time per step, {} ({})", name_of(mode), unit == 1 ? "s" : "ms"),
                    .x_title = "Step",
                    .is_stacked = true};
  html::Line rest = line_of("other", steps.duration.curve, unit);
  for (size_t phase = 0; phase < phase_names.size(); ++phase) {
    if (steps.percent_in(phase) == 0) continue;
    html::Line line = line_of(std::string(phase_names.at(phase)), steps.phases.at(phase).curve, unit);
    line.color = static_cast<int>(phase);
    for (size_t index = 0; index < rest.points.size(); ++index)
      rest.points[index].y = std::max(rest.points[index].y - line.points[index].y, 0.0);
    chart.lines.push_back(std::move(line));
  }
  if (chart.lines.empty())
    rest.name = "whole step";
  else
    rest.color = html::grey;
  chart.lines.push_back(std::move(rest));
  return chart;
}

}  // namespace

std::string loss_section(const RunSummary& run) {
  html::Chart chart{.title = "Loss per step", .x_title = "Training step", .starts_at_zero = false};
  std::string notes;
  for (const auto& [name, points] :
       {std::pair{"training", &run.training_loss}, {"validation", &run.validation_loss}}) {
    Curve curve;
    const auto is_finite = [](const RunSummary::Point& point) { return std::isfinite(point.value); };
    for (const RunSummary::Point& point : *points) {
      if (is_finite(point)) curve.add(static_cast<double>(point.step), point.value);
    }
    if (const auto broken = std::ranges::find_if_not(*points, is_finite); broken != points->end())
      notes += html::note(fmt::format("The {} loss is not finite at step {}. Such values are not drawn.",
                                      name, broken->step));
    if (!curve.points().empty()) chart.lines.push_back(line_of(name, curve));
  }
  if (chart.lines.empty() && notes.empty())
    notes = html::note("No loss was recorded. Add a debugger rule such as loss_not_decreasing() to the job.");
  return html::section("Loss", (chart.lines.empty() ? "" : html::charts({chart})) + notes);
}

std::string step_section(const Profile& profile) {
  if (profile.modes.empty())
    return html::section("Steps",
                         html::note("No steps were recorded. They are timed in Clary's own training, and in "
                                    "a PyTorch or Keras script whose job has a rule or a FrameworkProfile."));
  std::vector<html::Chart> charts;
  html::Table table{{"Mode", "Mean", "Median", "95th percentile", "Longest", "Steps"}};
  table.headings.insert(table.headings.end(), {"Data", "Forward", "Backward", "Optimizer"});
  for (const auto& [mode, steps] : profile.modes) {
    charts.push_back(phase_chart(mode, steps));
    auto& row =
        table.rows.emplace_back(spread_row(std::string(name_of(mode)), steps.duration.values, duration_text));
    row.push_back(std::to_string(steps.duration.values.count()));
    for (size_t phase = 0; phase < phase_names.size(); ++phase)
      row.push_back(steps.percent_in(phase) > 0 ? percent_text(steps.percent_in(phase)) : "–");
  }
  return html::section("Steps", html::charts(charts) + html::table(table));
}

std::string system_section(const Profile& profile) {
  if (profile.hosts.empty())
    return html::section("System",
                         html::note("No system metrics were recorded. A job is sampled unless its profiler "
                                    "is disabled; any other command, when it is run with clary debug."));
  const double seconds = profile.sampled_seconds();
  const double unit = seconds > 7200 ? 3600 : seconds > 300 ? 60 : 1;
  const char* x_title = unit == 1 ? "Seconds" : unit == 60 ? "Minutes" : "Hours";
  const auto percent_chart = [&](std::string title) {
    return html::Chart{.title = std::move(title), .x_title = x_title, .y_max = 100};
  };
  html::Chart cpu = percent_chart(fmt::format("CPU (% of {})", count_text(profile.core_count(), "core")));
  html::Chart memory{"Memory (GB)", x_title}, disk{.title = "Disk (MB/s)", .x_title = x_title, .y_max = 1};
  html::Chart wait = percent_chart("I/O wait (% of the time)"), gpu = percent_chart("GPU (%)");
  html::Chart gpu_memory = percent_chart("GPU memory (%)");
  html::Table table{{"Measure", "Mean", "Median", "95th percentile", "Highest"}};
  for (const auto& [host_name, host] : profile.hosts) {
    const std::string prefix = profile.hosts.size() > 1 ? host_name + " " : "";
    const auto add = [&](html::Chart& chart, const std::string& name, const Measure& measure,
                         std::string (*text)(double), double y_unit = 1) {
      if (chart.lines.size() < max_lines)
        chart.lines.push_back(line_of(prefix + name, measure.curve, y_unit, unit));
      table.rows.push_back(spread_row(prefix + name, measure.values, text));
    };
    add(cpu, "CPU", host.metrics[cpu_percent], percent_text);
    add(memory, "Memory", host.metrics[memory_bytes], bytes_text, 1e9);
    add(disk, "Disk reads", host.metrics[read_rate], rate_text, 1e6);
    add(disk, "Disk writes", host.metrics[write_rate], rate_text, 1e6);
    add(wait, "I/O wait", host.metrics[io_wait], percent_text);
    for (size_t index = 0; index < host.gpus.size(); ++index) {
      add(gpu, fmt::format("GPU {}", index), host.gpus[index].busy, percent_text);
      add(gpu_memory, fmt::format("GPU {} memory", index), host.gpus[index].memory, percent_text);
    }
  }
  std::vector<html::Chart> charts{cpu, memory, disk, wait};
  if (!gpu.lines.empty()) charts.insert(charts.begin(), {gpu, gpu_memory});
  return html::section("System", html::charts(charts) + html::table(table));
}

std::string operator_section(const Profile& profile) {
  if (profile.operators.empty())
    return html::section("Operators",
                         html::note("No operators were timed. Give the job's ProfilerConfig a "
                                    "FrameworkProfile(start_step=5, num_steps=3) within its steps."));
  const std::vector<OperatorTotal> ranked = profile.ranked_operators();
  std::string tables;
  for (const std::string device : {"GPU", "CPU"}) {
    double total = 0;
    for (const OperatorTotal& entry : ranked) total += entry.device == device ? entry.own_duration : 0;
    html::Table table{{device + " operator", "Share", "Own time", "With those it calls", "Calls"}};
    for (const OperatorTotal& entry : ranked) {
      if (entry.device != device || table.rows.size() == max_operator_rows) continue;
      table.rows.push_back(
          {entry.name, fmt::format("{:.1f}%", total > 0 ? 100 * entry.own_duration / total : 0),
           duration_text(entry.own_duration), duration_text(entry.duration), std::to_string(entry.calls)});
    }
    if (!table.rows.empty()) tables += html::table(table);
  }
  return html::section(
      "Operators",
      tables + html::note(fmt::format(
                   "Totals over {}. To see every call, open framework/{}/*/*_{} in Perfetto.",
                   count_text(profile.steps_with_operators, "step"), traces_folder, operator_trace_suffix)));
}

}  // namespace clary::debug::profiling
