#include "platform/logs/metric_store.h"

#include <algorithm>

#include "base/json.h"

namespace clary::platform {
namespace {

std::string key_of(const Dimensions& dimensions) {
  json::object object;
  for (const auto& [name, value] : dimensions) object[name] = value;
  return to_json(object);
}

Dimensions dimensions_of(std::string_view key) {
  Dimensions dimensions;
  const json::value object = parse_json(key, "a metric's dimensions");
  for (const auto& [name, value] : object.as_object()) dimensions[name] = value.as_string();
  return dimensions;
}

}  // namespace

void Statistics::add(const Statistics& other) {
  count += other.count;
  sum += other.sum;
  minimum = std::min(minimum, other.minimum);
  maximum = std::max(maximum, other.maximum);
}

void MetricStore::add(const std::map<Series, Samples>& samples) {
  Transaction transaction(database_);
  for (const auto& [series, by_time] : samples) {
    const std::string dimensions = key_of(series.dimensions);
    database_.execute("INSERT OR IGNORE INTO metric_series (namespace, dimensions, name) VALUES (?1, ?2, ?3)",
                      series.name_space, dimensions, series.name);
    for (const auto& [time, statistics] : by_time) {
      database_.execute(R"(INSERT INTO metric_seconds SELECT id, ?4, ?5, ?6, ?7, ?8 FROM metric_series
                           WHERE namespace = ?1 AND dimensions = ?2 AND name = ?3
                           ON CONFLICT DO UPDATE SET count = count + ?5, sum = sum + ?6,
                             minimum = min(minimum, ?7), maximum = max(maximum, ?8))",
                        series.name_space, dimensions, series.name, time / 1000 * 1000, statistics.count,
                        statistics.sum, statistics.minimum, statistics.maximum);
    }
  }
  transaction.commit();
}

Samples MetricStore::statistics(const Series& series, Milliseconds start, Milliseconds end,
                                Milliseconds period) {
  Samples periods;
  for (Rows rows = database_.query(
           R"(SELECT time, count, sum, minimum, maximum FROM metric_series JOIN metric_seconds ON series = id
                                      WHERE namespace = ?1 AND dimensions = ?2 AND name = ?3 AND time >= ?4 AND time < ?5)",
           series.name_space, key_of(series.dimensions), series.name, start, end);
       rows.next();) {
    periods[start + (rows.integer(0) - start) / period * period].add(
        {rows.real(1), rows.real(2), rows.real(3), rows.real(4)});
  }
  return periods;
}

std::vector<std::pair<int64_t, Series>> MetricStore::list(const std::string& name_space,
                                                          const std::string& name, int64_t after, int limit) {
  std::vector<std::pair<int64_t, Series>> found;
  for (Rows rows = database_.query(R"(SELECT id, namespace, dimensions, name FROM metric_series
                                      WHERE id > ?1 AND ?2 IN ('', namespace) AND ?3 IN ('', name) ORDER BY id LIMIT ?4)",
                                   after, name_space, name, limit);
       rows.next();) {
    found.emplace_back(rows.integer(0), Series{std::string(rows.text(1)), dimensions_of(rows.text(2)),
                                               std::string(rows.text(3))});
  }
  return found;
}

void MetricStore::remove(const std::string& name_space, const Dimensions& dimensions) {
  database_.execute("DELETE FROM metric_series WHERE namespace = ?1 AND dimensions = ?2", name_space,
                    key_of(dimensions));
}

}  // namespace clary::platform
