#include <algorithm>

#include "api/service.h"
#include "base/error.h"
#include "platform/fields.h"
#include "platform/platform.h"

namespace clary::api {
namespace {

using namespace platform;

Dimensions dimensions_of(Fields& fields) {
  Dimensions dimensions;
  for (Fields& dimension : fields.objects("Dimensions", 30))
    dimensions[dimension.required_text("Name", 255)] = dimension.text("Value");
  return dimensions;
}

json::object get_metric_statistics(const Call& call) {
  Fields request(call.input);
  const Series series{request.required_text("Namespace", 255), dimensions_of(request),
                      request.required_text("MetricName", 255)};
  const std::optional<Milliseconds> start = request.timestamp("StartTime");
  const std::optional<Milliseconds> end = request.timestamp("EndTime");
  const Milliseconds period = 1000 * request.integer("Period", 1, INT32_MAX).value_or(60);
  const std::vector<std::string> wanted = request.texts("Statistics", 5);
  request.ignore({"Unit"});
  request.refuse_others();
  if (!start || !end || *start >= *end || wanted.empty())
    throw InputError("StartTime, a later EndTime and Statistics are required");

  json::array points;
  // AWS rounds the start down to the minute, or to a shorter period.
  const Milliseconds grain = std::min<Milliseconds>(period, 60'000);
  for (const auto& [time, statistics] :
       call.platform.metrics.statistics(series, *start / grain * grain, *end, period)) {
    const json::object all{{"Average", statistics.sum / statistics.count},
                           {"Sum", statistics.sum},
                           {"SampleCount", statistics.count},
                           {"Minimum", statistics.minimum},
                           {"Maximum", statistics.maximum}};
    json::object point{{"Timestamp", call.timestamp(time)}, {"Unit", "None"}};
    for (const std::string& name : wanted) {
      if (!all.contains(name)) request.fail("Statistics", fmt::format("has the unknown name {}", name));
      point[name] = all.at(name);
    }
    points.emplace_back(std::move(point));
  }
  return {{"Label", series.name}, {"Datapoints", std::move(points)}};
}

Statistics statistics_of(Fields& datum) {
  Statistics statistics;
  if (const std::optional<double> value = datum.number("Value")) statistics.add(*value);
  const std::vector<double> values = datum.numbers("Values", 150);
  const std::vector<double> counts = datum.numbers("Counts", 150);
  if (!counts.empty() && counts.size() != values.size()) datum.fail("Counts", "must be as long as Values");
  for (size_t i = 0; i < values.size(); ++i) {
    const double count = counts.empty() ? 1 : counts[i];
    statistics.add({count, count * values[i], values[i], values[i]});
  }
  if (datum.has("StatisticValues")) {
    Fields given = datum.object("StatisticValues");
    statistics.add({given.number("SampleCount").value_or(0), given.number("Sum").value_or(0),
                    given.number("Minimum").value_or(0), given.number("Maximum").value_or(0)});
  }
  if (!(statistics.count > 0) || !std::isfinite(statistics.sum))
    datum.fail("Value", "is required, and must be finite");
  return statistics;
}

json::object put_metric_data(const Call& call) {
  Fields request(call.input);
  const std::string name_space = request.required_text("Namespace", 255);
  std::map<Series, Samples> samples;
  for (Fields& datum : request.objects("MetricData", 1000)) {
    const Series series{name_space, dimensions_of(datum), datum.required_text("MetricName", 255)};
    samples[series][datum.timestamp("Timestamp").value_or(now_in_milliseconds())].add(statistics_of(datum));
  }
  request.refuse_others();
  call.platform.metrics.add(samples);
  return {};
}

json::object list_metrics(const Call& call) {
  constexpr int page_size = 500;
  Fields request(call.input);
  const Dimensions wanted = dimensions_of(request);
  const auto found =
      call.platform.metrics.list(request.text("Namespace"), request.text("MetricName"),
                                 request.integer("NextToken", 0, INT64_C(1) << 52).value_or(0), page_size);
  request.refuse_others();
  json::object page;
  if (found.size() == page_size) page["NextToken"] = std::to_string(found.back().first);
  json::array& metrics = page["Metrics"].emplace_array();
  for (const auto& entry : found) {
    const Series& series = entry.second;
    const auto is_present = [&](const auto& filter) {
      return series.dimensions.contains(filter.first) &&
             (filter.second.empty() || series.dimensions.at(filter.first) == filter.second);
    };
    if (!std::ranges::all_of(wanted, is_present)) continue;
    json::array dimensions;
    for (const auto& [name, value] : series.dimensions)
      dimensions.emplace_back(json::object{{"Name", name}, {"Value", value}});
    metrics.emplace_back(json::object{{"Namespace", series.name_space},
                                      {"MetricName", series.name},
                                      {"Dimensions", std::move(dimensions)}});
  }
  return page;
}

}  // namespace

Service cloudwatch_service() {
  return {.signing_name = "monitoring",
          .target_prefix = "GraniteServiceVersion20100801",
          .xml_namespace = "http://monitoring.amazonaws.com/doc/2010-08-01/",
          .invalid_input_code = "InvalidParameterValue",
          .open_to_jobs = true,
          .operations = {{"GetMetricStatistics", get_metric_statistics},
                         {"PutMetricData", put_metric_data},
                         {"ListMetrics", list_metrics}}};
}

}  // namespace clary::api
