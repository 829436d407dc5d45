#include "html/chart.h"

#include <fmt/core.h>

#include "base/json.h"
#include "base/unicode.h"
#include "html/escape.h"

namespace clary::html {
namespace {

json::object describe(const Chart& chart) {
  json::array lines;
  for (const Line& line : chart.lines) {
    json::array xs, ys;
    for (const Line::Point& point : line.points) {
      xs.emplace_back(json_number(static_cast<float>(point.x)));
      ys.emplace_back(json_number(static_cast<float>(point.y)));
    }
    lines.push_back(json::object{{"name", to_valid_utf8(line.name)},
                                 {"color", line.color.value_or(static_cast<int>(lines.size()) % grey)},
                                 {"x", std::move(xs)},
                                 {"y", std::move(ys)}});
  }
  json::object described{{"xTitle", to_valid_utf8(chart.x_title)},
                         {"startsAtZero", chart.starts_at_zero},
                         {"isStacked", chart.is_stacked},
                         {"lines", std::move(lines)}};
  if (chart.y_max) described["yMax"] = *chart.y_max;
  return described;
}

}  // namespace

std::string charts(const std::vector<Chart>& charts) {
  std::string markup = R"(<div class="charts">)";
  for (const Chart& chart : charts) {
    markup +=
        fmt::format(R"(<figure class="card"><figcaption>{0}</figcaption>)"
                    R"(<div><canvas role="img" aria-label="{0}" data-chart="{1}"></canvas></div></figure>)",
                    escape(chart.title), escape(to_json(describe(chart))));
  }
  return markup + "</div>";
}

}  // namespace clary::html
