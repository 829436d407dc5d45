#pragma once

#include <string_view>

// What page() holds inline, for pages that load them as files.
namespace clary::html {

std::string_view style_sheet();
std::string_view chart_library();
// Defines drawChart(canvas), which reads the canvas's data-chart.
std::string_view chart_drawing();

}  // namespace clary::html
