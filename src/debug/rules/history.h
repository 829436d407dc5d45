#pragma once

#include <vector>

#include "debug/step.h"

namespace clary::debug {

// A confusion matrix's margins.
struct ClassCounts {
  struct Class {
    double labelled = 0;
    double predicted = 0;
    double right = 0;
  };

  void add(const Confusion& confusion);
  void add(const ClassCounts& other);
  // The class with the most of `member`. There must be one.
  std::pair<int64_t, Class> leader(double Class::* member) const;
  double accuracy() const;
  // The loss of always predicting the labels' shares.
  double entropy() const;

  std::map<int64_t, Class> classes;
  double rows = 0;
};

// Windows in order, each with a length, from which any stretch can be summed. It halves its own detail
// to stay small.
template <class Window>
class History {
 public:
  void add(const Window& window, double length) {
    windows_.push_back({window, length});
    length_ += length;
    if (windows_.size() < most_windows) return;
    // The start keeps its detail, since that is where a loss moves fastest.
    size_t kept = most_windows / 8;
    for (size_t index = kept; index + 1 < windows_.size(); index += 2, ++kept) {
      windows_[index].first.add(windows_[index + 1].first);
      windows_[kept] = {windows_[index].first, windows_[index].second + windows_[index + 1].second};
    }
    windows_.resize(kept);
  }

  double length() const { return length_; }

  // The windows that overlap the stretch between these shares of the whole.
  Window between(double from, double to) const {
    Window sum;
    double start = 0;
    for (const auto& [window, length] : windows_) {
      if (start < to * length_ && start + length > from * length_) sum.add(window);
      start += length;
    }
    return sum;
  }

 private:
  static constexpr size_t most_windows = 512;

  std::vector<std::pair<Window, double>> windows_;
  double length_ = 0;
};

}  // namespace clary::debug
