#include "data/events/windows.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"

namespace clary::data {
namespace {

bool has_label(const EventLog& log, int row) {
  return log.labels.empty() || std::ranges::any_of(log.labels, [row](const std::vector<float>& label) {
           return !std::isnan(label[row]);
         });
}

// Without a time column, the file's order stands for time.
double time_of(const EventLog& log, int row) {
  return log.times.empty() ? log.file_rows[row] : log.times[row];
}

// The time from which `fraction` of them remain.
double cutting_time(std::vector<double> times, double fraction) {
  std::erase_if(times, [](double time) { return std::isnan(time); });
  const auto held_out = static_cast<ptrdiff_t>(fraction * static_cast<double>(times.size()));
  if (held_out == 0) return std::numeric_limits<double>::infinity();
  std::ranges::nth_element(times, times.end() - held_out);
  return *(times.end() - held_out);
}

}  // namespace

Window window_at(const Schema& schema, const History& history, int row) {
  const int seen = row + 1 - history.first;
  const int end = history.first + (schema.first_rows > 0 ? std::min(seen, schema.first_rows) : seen);
  return {std::max(history.first, end - schema.window), end, end - 1};
}

std::vector<Window> cut_windows(const Schema& schema, const EventLog& log, std::span<const History> histories,
                                int stride) {
  std::vector<Window> windows;
  for (const History& history : histories) {
    const int last = history.end - 1;
    int final_label = last;
    while (final_label > history.first && !has_label(log, final_label)) --final_label;
    const int first = schema.first_rows > 0 ? last : history.first + (last - history.first) % stride;
    for (int64_t row = first; row <= last; row += stride) {
      Window window = window_at(schema, history, static_cast<int>(row));
      if (schema.label_is_final) window.label_row = final_label;
      if (has_label(log, window.label_row)) windows.push_back(window);
    }
  }
  return windows;
}

HistorySplit split_histories(const Schema& schema, const EventLog& log, SplitBy by, double fraction,
                             uint64_t seed, const std::vector<bool>& labelled) {
  HistorySplit split;
  if (by == SplitBy::entity) {
    const std::vector<int> ranks = Random(seed).permutation(log.histories.size());
    const auto held_out = std::lround(fraction * static_cast<double>(ranks.size()));
    for (size_t i = 0; i < ranks.size(); ++i)
      (ranks[i] < held_out ? split.validation : split.training).push_back(log.histories[i]);
    return split;
  }
  const bool keeps_whole = schema.label_is_final || schema.first_rows > 0;
  std::vector<double> times;
  for (const History& history : log.histories) {
    for (int row = history.first; row < history.end; ++row) {
      if (!labelled.empty() && !labelled[log.file_rows[row]]) continue;
      times.push_back(time_of(log, keeps_whole ? history.first : row));
      if (keeps_whole) break;
    }
  }
  const double cut = cutting_time(std::move(times), fraction);
  for (const History& history : log.histories) {
    int middle = history.first;
    while (middle < history.end && !(time_of(log, middle) >= cut))
      middle = keeps_whole ? history.end : middle + 1;
    if (middle > history.first) split.training.push_back({history.first, middle});
    if (middle < history.end) split.validation.push_back({middle, history.end});
  }
  return split;
}

}  // namespace clary::data
