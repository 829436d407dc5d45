#include "platform/jobs/job_metrics.h"

#include <re2/re2.h>

#include <charconv>

#include "base/unicode.h"

namespace clary::platform {
namespace {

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
    definitions_.emplace_back(
        Series{kinds::training_job.log_group(), {{"TrainingJobName", spec.name}}, metric.name},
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

}  // namespace clary::platform
