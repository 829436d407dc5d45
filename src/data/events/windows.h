#pragma once

#include <span>

#include "data/events/event_log.h"

namespace clary::data {

// The rows [first, end) that one answer sees.
struct Window {
  int first = 0;
  int end = 0;
  int label_row = 0;
};

// What a model sees when `row` is the latest of its history.
Window window_at(const Schema& schema, const History& history, int row);

// A window at every `stride`th row, counted back from each history's last; only one for a history
// when the schema asks for its first rows. If the log has labels, windows without any are left out.
std::vector<Window> cut_windows(const Schema& schema, const EventLog& log, std::span<const History> histories,
                                int stride = 1);

enum class SplitBy { entity, time, periods };

inline constexpr int held_out_periods = 5;

// No row is in both parts.
struct HistorySplit {
  std::vector<History> training;
  std::vector<History> validation;
};

// By time, the latest rows are held out; or, where a whole history gives one label, the latest histories.
// By periods, evenly spaced stretches of time are.
// The fraction then counts only the rows that are `labelled`, if any are given, in the file's order.
HistorySplit split_histories(const Schema& schema, const EventLog& log, SplitBy by, double fraction,
                             uint64_t seed, const std::vector<bool>& labelled = {});

}  // namespace clary::data
