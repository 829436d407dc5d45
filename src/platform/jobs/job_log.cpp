#include "platform/jobs/job_log.h"

#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/unicode.h"

namespace clary::platform {
namespace {

constexpr size_t tail_lines = 30;
// Mending bad bytes can triple a line.
constexpr size_t max_line_bytes = max_event_bytes / 4;

std::optional<double> number_in(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  // A pattern such as ([0-9.]+) also takes the full stop that ends a sentence.
  while (text.ends_with('.') || text.ends_with(',') || text.ends_with(';')) text.remove_suffix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() && std::isfinite(value) ? std::optional(value)
                                                                           : std::nullopt;
}

}  // namespace

JobMetrics::JobMetrics(Platform& platform, int64_t job_id, const JobSpec& spec)
    : platform_(platform), job_id_(job_id) {
  for (const MetricDefinition& metric : spec.metrics) {
    definitions_.emplace_back(Series{job_metric_namespace, {{"TrainingJobName", spec.name}}, metric.name},
                              std::make_unique<RE2>(metric.pattern));
  }
}

JobMetrics::~JobMetrics() = default;

void JobMetrics::scan(const LogEvent& line) {
  for (const auto& [series, pattern] : definitions_) {
    re2::StringPiece captured;
    if (!RE2::PartialMatch(line.message, *pattern, &captured)) continue;
    if (const std::optional<double> value = number_in({captured.data(), captured.size()})) {
      samples_[series][line.time / 1000 * 1000].add(*value);
      latest_[series.name] = {*value, line.time};
    }
  }
}

void JobMetrics::flush() {
  if (samples_.empty()) return;
  platform_.metrics.add(std::exchange(samples_, {}));
  platform_.jobs.set_final_metrics(job_id_, std::exchange(latest_, {}));
}

HostLog::HostLog(Platform& platform, const std::string& stream, JobMetrics& metrics) : metrics_(metrics) {
  platform.logs.create_stream(job_log_group, stream);
  file_ = platform.logs.stream(job_log_group, stream).file;
}

void HostLog::write(std::string_view output) {
  const Milliseconds now = now_in_milliseconds();
  std::vector<LogEvent> events;
  std::string_view rest = unfinished_.append(output);
  while (true) {
    const std::string_view window = rest.substr(0, max_line_bytes);
    // A progress bar ends its lines with a carriage return alone.
    size_t end =
        std::ranges::find_if(window, [](char byte) { return byte == '\n' || byte == '\r'; }) - window.begin();
    if (end == rest.size()) break;
    const bool is_cut = end == window.size();
    while (is_cut && end + 3 > window.size() && (rest[end] & 0xC0) == 0x80) --end;
    if (end > 0) metrics_.scan(events.emplace_back(LogEvent{now, to_valid_utf8(rest.substr(0, end))}));
    rest.remove_prefix(is_cut ? end : end + 1);
  }
  unfinished_ = std::string(rest);
  for (const LogEvent& event : std::span(events).last(std::min(events.size(), tail_lines)))
    last_lines_.push_back(event.message);
  while (last_lines_.size() > tail_lines) last_lines_.pop_front();
  if (!events.empty()) append_events(file_, events, false);
}

void HostLog::note(std::string_view line) {
  append_events(file_, std::array{LogEvent{now_in_milliseconds(), to_valid_utf8(line)}}, false);
}

void HostLog::finish() {
  write("\n");
  append_events(file_, {}, true);
}

std::string HostLog::tail(size_t max_bytes) const {
  std::string text;
  for (const std::string& line : std::views::reverse(last_lines_)) {
    // What a shell echoes under `set -x` would crowd the error out.
    if (line.starts_with("+ ") || line.starts_with("++")) continue;
    if (text.empty()) {
      text = line.substr(0, max_bytes);
    } else if (line.size() + 1 + text.size() <= max_bytes) {
      text.insert(0, line + "\n");
    } else {
      break;
    }
  }
  return text;
}

}  // namespace clary::platform
