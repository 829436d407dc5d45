#include "debug/rules/history.h"

#include <algorithm>
#include <cmath>

namespace clary::debug {

void ClassCounts::add(const Confusion& confusion) {
  for (const auto& [cell, count] : confusion) {
    const auto number = static_cast<double>(count);
    classes[cell.first].labelled += number;
    classes[cell.second].predicted += number;
    if (cell.first == cell.second) classes[cell.first].right += number;
    rows += number;
  }
}

void ClassCounts::add(const ClassCounts& other) {
  for (const auto& [id, counts] : other.classes) {
    for (const auto member : {&Class::labelled, &Class::predicted, &Class::right})
      classes[id].*member += counts.*member;
  }
  rows += other.rows;
}

std::pair<int64_t, ClassCounts::Class> ClassCounts::leader(double Class::* member) const {
  return *std::ranges::max_element(classes, {}, [&](const auto& entry) { return entry.second.*member; });
}

double ClassCounts::accuracy() const {
  double right = 0;
  for (const auto& [id, counts] : classes) right += counts.right;
  return right / rows;
}

double ClassCounts::entropy() const {
  double sum = 0;
  for (const auto& [id, counts] : classes)
    sum -= counts.labelled > 0 ? counts.labelled / rows * std::log(counts.labelled / rows) : 0;
  return sum;
}

}  // namespace clary::debug
