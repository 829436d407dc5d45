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

// The times at which rows change sides, starting with training.
std::vector<double> cutting_times(std::vector<double> times, SplitBy by, double fraction) {
  std::erase_if(times, [](double time) { return std::isnan(time); });
  const int periods = by == SplitBy::periods ? held_out_periods : 1;
  const auto size = std::ssize(times);
  const auto length = static_cast<ptrdiff_t>(fraction * static_cast<double>(size)) / periods;
  std::vector<double> cuts;
  const auto cut_at = [&](ptrdiff_t rank) {
    std::ranges::nth_element(times, times.begin() + rank);
    cuts.push_back(times[rank]);
  };
  if (length > 0 && by == SplitBy::time) cut_at(size - length);
  for (int period = 0; length > 0 && by == SplitBy::periods && period < periods; ++period) {
    const ptrdiff_t first = size * period / periods + (size / periods - length) / 2;
    cut_at(first);
    cut_at(std::min(first + length, size - 1));
  }
  return cuts;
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
  const std::vector<double> cuts = cutting_times(std::move(times), by, fraction);
  for (const History& history : log.histories) {
    int first = history.first;
    for (size_t passed = 0; first < history.end; ++passed) {
      int end = first;
      while (end < history.end && (passed == cuts.size() || !(time_of(log, end) >= cuts[passed])))
        end = keeps_whole ? history.end : end + 1;
      if (end > first) (passed % 2 == 0 ? split.training : split.validation).push_back({first, end});
      first = end;
    }
  }
  return split;
}

}  // namespace clary::data
