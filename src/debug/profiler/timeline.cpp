#include "debug/profiler/timeline.h"

#include <fmt/compile.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "debug/profiler/layout.h"
#include "debug/profiler/trace_settings.h"

namespace clary::debug {

using namespace profiling;

namespace {

constexpr int max_operators = 100'000;
constexpr size_t max_operator_name_bytes = 200;
// Of the steps and phases in an operator trace.
constexpr size_t max_context_bytes = 4 << 20;

// A viewer draws each as a group of lines.
enum Group { steps_group = 1, cpu_group, gpu_group };

// Perfetto drops an event that partly overlaps another, as rounded starts make them do. These ends do not.
// The runs are in order of thread and start. Eighths of a microsecond print and parse exactly.
std::vector<double> nested_ends(const std::vector<OperatorRun>& runs) {
  std::vector<double> ends(runs.size());
  std::vector<size_t> callers;
  for (size_t index = 0; index < runs.size(); ++index) {
    const auto start = static_cast<double>(runs[index].start);
    double end = start + std::floor(8 * runs[index].duration) / 8;
    if (index > 0 && runs[index].thread != runs[index - 1].thread) callers.clear();
    for (; !callers.empty(); callers.pop_back()) {
      double& open_end = ends[callers.back()];
      // It is a caller if it holds most of this run.
      if (open_end > (start + end) / 2) {
        end = std::min(end, open_end);
        break;
      }
      open_end = std::min(open_end, start);
    }
    ends[index] = end;
    callers.push_back(index);
  }
  return ends;
}

// The events of one file. Each has a line, so that a reader need not hold a whole trace.
class Trace {
 public:
  Trace(fs::path folder, std::string_view suffix) : folder_(std::move(folder)), suffix_(suffix) {}

  template <class Format, class... Args>
  void add(const Format& format, const Args&... args) {
    fmt::format_to(fmt::appender(events_), format, args...);
  }

  size_t bytes() const { return events_.size(); }

  void write(Microseconds origin, Microseconds end) {
    if (bytes() == 0) return;
    named_time_ = std::max(end, named_time_ + 1);
    try {
      const fs::path folder = hour_folder(folder_, named_time_ / 1000);
      const char* host = std::getenv("SM_CURRENT_HOST");
      const fs::path partial = folder / fmt::format(".{}-{}.partial", named_time_, getpid());
      fs::create_directories(folder);
      write_scratch_file(partial, heading(origin) + fmt::to_string(events_) + "\n]\n");
      fs::rename(partial, folder / fmt::format("{}_{}-{}_{}", named_time_, getpid(),
                                               host != nullptr ? host : "algo-1", suffix_));
    } catch (const std::exception& error) {
      if (!std::exchange(has_failed_, true)) log::warning("the profile will have gaps: {}", error.what());
    }
    events_.clear();
  }

 private:
  static std::string heading(Microseconds origin) {
    return fmt::format(R"([
{{"name":"process_name","ph":"M","pid":0,"args":{{"start_time_since_epoch_in_micros":{},"version":1}}}},
{{"name":"process_name","ph":"M","pid":1,"args":{{"name":"Training"}}}},
{{"name":"thread_name","ph":"M","pid":1,"tid":1,"args":{{"name":"Steps"}}}},
{{"name":"thread_name","ph":"M","pid":1,"tid":2,"args":{{"name":"Phases"}}}},
{{"name":"process_name","ph":"M","pid":2,"args":{{"name":"CPU operators"}}}},
{{"name":"process_name","ph":"M","pid":3,"args":{{"name":"GPU operators"}}}})",
                       origin);
  }

  fs::path folder_;
  std::string_view suffix_;
  fmt::memory_buffer events_;
  Microseconds named_time_ = 0;
  bool has_failed_ = false;
};

}  // namespace

Microseconds now_in_microseconds() {
  using namespace std::chrono;
  return duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
}

void check_profiler_config(const json::object& profiler_config) {
  constexpr std::array<int64_t, 6> intervals{100, 200, 500, 1000, 5000, 60000};
  const int64_t interval =
      json_member<int64_t>(profiler_config, "ProfilingIntervalInMilliseconds").value_or(500);
  if (std::ranges::find(intervals, interval) == intervals.end())
    throw InputError("ProfilingIntervalInMilliseconds is {}, but must be 100, 200, 500, 1000, 5000 or 60000",
                     interval);
  json_member<bool>(profiler_config, "DisableProfiler");
  [[maybe_unused]] const TraceSettings settings(profiler_config);
}

class Timeline::Writer {
 public:
  Writer(const fs::path& folder, const json::object& profiler_config)
      : settings_(profiler_config),
        steps_(folder, step_trace_suffix),
        operators_(folder, operator_trace_suffix) {
    // It tells a reader that steps are being watched for. Its failure shows when a trace is written.
    std::error_code ignored;
    fs::create_directories(folder, ignored);
  }

  void finish() {
    end_step(latest_);
    steps_.write(origin_, latest_);
    write_operators();
  }

  bool begin_step(Mode mode, int64_t mode_step, Microseconds start) {
    latest_ = start;
    if (!step_) announce_first_step(start);
    // Operators have had a whole step in which to arrive.
    if (step_ && !step_->is_timed) write_operators();
    end_step(start);
    // A short job, or one that is killed, loses at most a second or a fifth of its steps.
    const double wait = std::min(std::max(static_cast<double>(written_ - origin_) / 4, 1e6),
                                 settings_.max_file_seconds * 1e6);
    if (static_cast<double>(start - written_) >= wait) write_steps();
    const bool is_timed = settings_.operators.includes(mode, mode_step, start) &&
                          operator_count_ < max_operators && context_bytes_ < max_context_bytes;
    step_ = Step{mode, mode_step, start, is_timed};
    return is_timed;
  }

  void add_phase(Phase phase, Microseconds start, Microseconds duration) {
    if (!step_ || duration < 0) return;
    step_->phases.at(static_cast<size_t>(phase)) += duration;
    latest_ = std::max(latest_, start + duration);
    add_to_step(FMT_COMPILE(",\n"
                            R"({{"cat":"phase","name":"{}","ph":"X","pid":1,"tid":2,"ts":{},"dur":{}}})"),
                phase_names.at(static_cast<size_t>(phase)), start - origin_, duration);
  }

  void add_operator(OperatorRun run) {
    const auto is_sane = [](double time) { return time >= 0 && time < 1e12; };
    if (!step_ || operator_count_ >= max_operators || !is_sane(run.duration) || !is_sane(run.own_duration) ||
        !is_sane(std::abs(static_cast<double>(run.start) - static_cast<double>(origin_))))
      return;
    ++operator_count_;
    run.name = to_valid_utf8(std::string_view(run.name).substr(0, max_operator_name_bytes));
    run.start -= origin_;
    runs_.push_back(std::move(run));
  }

  int loader_workers = -1;

 private:
  struct Step {
    Mode mode;
    int64_t number;
    Microseconds start;
    bool is_timed;
    std::array<Microseconds, phase_names.size()> phases{};
  };

  // At once, since the step itself may be long.
  void announce_first_step(Microseconds start) {
    origin_ = start;
    steps_.add(FMT_COMPILE(",\n{}"),
               R"({"cat":"start","name":"First step","ph":"i","pid":1,"tid":1,"ts":0})");
    write_steps();
  }

  void end_step(Microseconds end) {
    if (!step_) return;
    const auto& [data, forward, backward, optimizer] = step_->phases;
    add_to_step(
        FMT_COMPILE(",\n"
                    R"({{"cat":"step","name":"Step:ModeKeys.{}","ph":"X","pid":1,"tid":1,"ts":{},"dur":{},)"
                    R"("args":{{"step_num":"{}","data":{},"forward":{},"backward":{},"optimizer":{},)"
                    R"("loader_workers":{},"operators":{}}}}})"),
        name_of(step_->mode), step_->start - origin_, std::max<Microseconds>(end - step_->start, 0),
        step_->number, data, forward, backward, optimizer, loader_workers, step_->is_timed);
  }

  template <class Format, class... Args>
  void add_to_step(const Format& format, const Args&... args) {
    steps_.add(format, args...);
    if (static_cast<double>(steps_.bytes()) >= settings_.max_file_bytes) write_steps();
    if (!step_->is_timed || context_bytes_ >= max_context_bytes) return;
    const size_t before = operators_.bytes();
    operators_.add(format, args...);
    context_bytes_ += operators_.bytes() - before;
  }

  void write_steps() {
    steps_.write(origin_, latest_);
    written_ = latest_;
  }

  void write_operators() {
    if (runs_.empty()) return;
    std::ranges::sort(
        runs_, {}, [](const OperatorRun& run) { return std::tuple(run.thread, run.start, -run.duration); });
    const std::vector<double> ends = nested_ends(runs_);
    for (size_t index = 0; index < runs_.size(); ++index) {
      const OperatorRun& run = runs_[index];
      const bool is_gpu = run.thread < 0;
      // Viewers tell threads apart by this number alone.
      const int64_t line = 2 * std::abs(int64_t{run.thread}) + (is_gpu ? 11 : 10);
      operators_.add(
          FMT_COMPILE(",\n"
                      R"({{"cat":"operator","name":{},"ph":"X","pid":{},"tid":{},"ts":{},"dur":{:.3f},)"
                      R"("args":{{"total":{:.3f},"own":{:.3f},"device":"{}"}}}})"),
          to_json(json::string(run.name)), static_cast<int>(is_gpu ? gpu_group : cpu_group), line, run.start,
          ends[index] - static_cast<double>(run.start), run.duration, run.own_duration,
          is_gpu ? "GPU" : "CPU");
    }
    runs_ = {};
    operators_.write(origin_, latest_);
  }

  TraceSettings settings_;
  Trace steps_;
  Trace operators_;
  std::optional<Step> step_;
  Microseconds origin_ = 0;
  Microseconds latest_ = 0;
  Microseconds written_ = 0;
  int operator_count_ = 0;
  size_t context_bytes_ = 0;
  std::vector<OperatorRun> runs_;
};

Timeline::Timeline(const fs::path& folder, const json::object& profiler_config)
    : writer_(std::make_unique<Writer>(folder / traces_folder, profiler_config)) {}

Timeline::~Timeline() { writer_->finish(); }

bool Timeline::begin_step(Mode mode, int64_t mode_step, Microseconds start) {
  return writer_->begin_step(mode, mode_step, start);
}

void Timeline::add_phase(Phase phase, Microseconds start, Microseconds duration) {
  writer_->add_phase(phase, start, duration);
}

void Timeline::add_operator(OperatorRun run) { writer_->add_operator(std::move(run)); }

void Timeline::set_loader_workers(int count) { writer_->loader_workers = count; }

}  // namespace clary::debug
