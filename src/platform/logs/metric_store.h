#pragma once

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "base/time.h"
#include "platform/database.h"

namespace clary::platform {

using Dimensions = std::map<std::string, std::string>;

struct Series {
  std::string name_space;
  Dimensions dimensions;
  std::string name;

  auto operator<=>(const Series&) const = default;
};

struct Statistics {
  double count = 0;
  double sum = 0;
  double minimum = INFINITY;
  double maximum = -INFINITY;

  void add(const Statistics& other);
  void add(double value) { add({1, value, value, value}); }
};

using Samples = std::map<Milliseconds, Statistics>;

// Metrics, summed to the second, so that their size follows a job's length and not its chatter.
class MetricStore {
 public:
  explicit MetricStore(Database& database) : database_(database) {}

  void add(const std::map<Series, Samples>& samples);

  // For each period from `start` that has samples before `end`.
  Samples statistics(const Series& series, Milliseconds start, Milliseconds end, Milliseconds period);

  // The series after the one numbered `after`, with their numbers. Empty filters match all.
  std::vector<std::pair<int64_t, Series>> list(const std::string& name_space, const std::string& name,
                                               int64_t after, int limit);

  void remove(const std::string& name_space, const Dimensions& dimensions);

 private:
  Database& database_;
};

}  // namespace clary::platform
