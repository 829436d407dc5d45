#pragma once

#include <optional>
#include <string>
#include <vector>

namespace clary::html {

// The last of the style sheet's colours.
inline constexpr int grey = 7;

struct Line {
  struct Point {
    double x = 0;
    double y = 0;
  };

  std::string name;
  std::vector<Point> points;
  // By default, its place among the chart's lines.
  std::optional<int> color;
};

struct Chart {
  // With the unit of its values.
  std::string title;
  std::string x_title;
  // The axis reaches at least this far.
  std::optional<double> y_max;
  bool starts_at_zero = true;
  // Its lines must then have the same x values.
  bool is_stacked = false;
  std::vector<Line> lines;
};

// The markup of charts side by side, which a page() draws.
std::string charts(const std::vector<Chart>& charts);

}  // namespace clary::html
