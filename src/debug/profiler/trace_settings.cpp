#include "debug/profiler/trace_settings.h"

#include <algorithm>

#include "base/error.h"
#include "debug/profiler/python_dict.h"
#include "debug/rule_config.h"

namespace clary::debug::profiling {
namespace {

std::optional<double> positive(Parameters& parameters, const std::string& name) {
  const std::optional<double> value = parameters.number(name);
  if (value && *value <= 0) parameters.fail(name, "must be above 0");
  return value;
}

Parameters profiling_parameters(const json::object& profiler_config) {
  std::map<std::string, std::string> values;
  if (const json::value* given = profiler_config.if_contains("ProfilingParameters");
      given != nullptr && !given->is_null()) {
    if (!given->is_object()) throw InputError("ProfilingParameters must be a map of strings");
    for (const auto& item : given->get_object())
      values[item.key()] = json_member<std::string>(given->get_object(), item.key()).value_or("");
  }
  return {"ProfilingParameters", std::move(values)};
}

}  // namespace

OperatorRange::OperatorRange(const std::string& name, const std::string& literal) {
  Parameters range(name, parse_python_dict(literal, name));
  const std::optional<double> first_step = range.number("StartStep");
  const std::optional<double> steps = positive(range, "NumSteps");
  const std::optional<double> first_second = range.number("StartTimeInSecSinceEpoch");
  // The SDK writes the first, and the developer guide the second.
  std::optional<double> seconds = positive(range, "Duration");
  if (const std::optional<double> other = positive(range, "DurationInSeconds")) seconds = other;
  range.ignore({"MetricsRegex", "ProfilerName", "cProfileTimer"});
  range.refuse_others();

  is_in_seconds_ = first_second || seconds;
  if (is_in_seconds_ && (first_step || steps))
    throw InputError("{}: give a range of steps or a range of time, not both", name);
  if (first_step.value_or(0) < 0) range.fail("StartStep", "must not be negative");
  start_ = is_in_seconds_ ? first_second : first_step;
  length_ = is_in_seconds_ ? seconds.value_or(0) : steps.value_or(1);
}

bool OperatorRange::includes(Mode mode, int64_t mode_step, Microseconds start) {
  if (!is_in_seconds_ && mode != Mode::train && mode != Mode::global) return false;
  const double position = is_in_seconds_ ? static_cast<double>(start) / 1e6 : static_cast<double>(mode_step);
  if (!start_) start_ = position;
  if (position < *start_) return false;
  // A time without a duration means one step.
  const bool is_first = !std::exchange(has_begun_, true);
  return position < *start_ + length_ || (is_in_seconds_ && length_ == 0 && is_first);
}

TraceSettings::TraceSettings(const json::object& profiler_config) {
  Parameters parameters = profiling_parameters(profiler_config);
  // Operators are the one kind of detail that is recorded. The last of these to be given sets their range.
  for (const char* name : {"SMDataParallelProfilingConfig", "HorovodProfilingConfig", "PythonProfilingConfig",
                           "DataloaderProfilingConfig", "DetailedProfilingConfig"}) {
    if (parameters.has(name)) operators = OperatorRange(name, parameters.text(name));
  }
  max_file_bytes =
      std::min(max_file_bytes, positive(parameters, "RotateMaxFileSizeInBytes").value_or(max_file_bytes));
  max_file_seconds = positive(parameters, "RotateFileCloseIntervalInSeconds").value_or(max_file_seconds);
  parameters.ignore({"LocalPath", "FileOpenFailThreshold", "CPUProfilingDuration", "SMPFileRotationSecs"});
  parameters.refuse_others();
}

}  // namespace clary::debug::profiling
