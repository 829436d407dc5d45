#include "data/events/fitting.h"

#include <boost/unordered/unordered_flat_map.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/log.h"
#include "base/random.h"
#include "data/events/spelling.h"

namespace clary::data {
namespace {

using Kind = Field::Kind;

// More words than this among numbers, or more than a twentieth of the cells, make a column categorical.
constexpr size_t most_stray_words = 100;
// A rarer category is unknown: its vector would only memorise its rows.
constexpr int64_t fewest_uses = 5;

struct NumberSurvey {
  int64_t numbers = 0;
  int64_t others = 0;
  int64_t codes = 0;
  // Cells that are one more than the cell above.
  int64_t counting = 0;
  std::set<std::string> words;
  std::string first_word;

  bool is_numeric() const {
    return numbers > 0 && 20 * others <= numbers && words.size() <= most_stray_words;
  }
};

NumberSurvey survey_numbers(const RawTable& table, const RawColumn& column) {
  NumberSurvey survey;
  Cells::Cursor cursor(column.cells);
  double previous = Reading{}.usual;
  for (int row = 0; row < table.rows() && survey.words.size() <= most_stray_words; ++row) {
    const std::string_view cell = cursor.next();
    if (is_missing(cell)) continue;
    if (const Reading reading = read_number(cell)) {
      ++survey.numbers;
      survey.codes += looks_like_code(cell) ? 1 : 0;
      survey.counting += reading.usual == previous + 1 ? 1 : 0;
      previous = reading.usual;
      continue;
    }
    if (survey.others++ == 0) survey.first_word = fmt::format("{}: {}", table.place(row), excerpt(cell));
    if (20 * survey.others > table.rows()) break;
    survey.words.insert(category_key(cell));
  }
  return survey;
}

// A few cells that are no dates do not make it a category; reading it then names the first.
bool holds_dates(const RawTable& table, const RawColumn& column) {
  constexpr int enough = 1000;
  Cells::Cursor cursor(column.cells);
  int present = 0;
  int dates = 0;
  for (int row = 0; row < table.rows() && present < enough; ++row) {
    const std::string_view cell = cursor.next();
    present += is_missing(cell) ? 0 : 1;
    dates += read_date(cell) ? 1 : 0;
  }
  return dates > 0 && 10 * dates >= 9 * present;
}

bool is_counter(const RawTable& table, const RawColumn& column) {
  if (survey_numbers(table, column).others > 0) return false;
  bool are_instants = true;
  table.for_each(column, [&](int, std::string_view cell) {
    are_instants = are_instants && (is_missing(cell) || read_instant(cell));
  });
  return !are_instants;
}

void add_calendar(const std::string& column, Schema& schema) {
  for (const Kind kind : {Kind::hour, Kind::weekday, Kind::month}) schema.fields.push_back({column, kind});
}

void infer_field(const RawTable& table, const RawColumn& column, std::optional<Kind> named, Schema& schema) {
  const NumberSurvey survey = named && named != Kind::number ? NumberSurvey{} : survey_numbers(table, column);
  if (named == Kind::number || (survey.is_numeric() && survey.codes == 0)) {
    if (!named && survey.numbers > 100 && 100 * survey.counting >= 99 * int64_t{table.rows()})
      return log::info("left out {}: it numbers the rows", excerpt(column.name));
    if (survey.others > 0)
      log::warning("{} is not a number; such cells of {} are read as unknown", survey.first_word,
                   excerpt(column.name));
    schema.fields.push_back({column.name, Kind::number, {survey.words.begin(), survey.words.end()}});
  } else if (named ? named == Kind::category : survey.is_numeric() || !holds_dates(table, column)) {
    schema.fields.push_back({column.name, Kind::category});
  } else if (schema.time_parts.empty() || schema.time_is_counter) {
    add_calendar(column.name, schema);
  } else {
    schema.fields.push_back({column.name, Kind::offset});
  }
}

// At most a fixed number of the cells, drawn evenly.
std::vector<float> sorted_sample(const std::vector<float>& cells, std::span<const History> histories) {
  constexpr size_t most = 200'000;
  std::vector<float> sample;
  Random random(0);
  uint64_t seen = 0;
  for (const History& history : histories) {
    for (const float cell : std::span(cells).subspan(history.first, history.end - history.first)) {
      if (!std::isfinite(cell)) continue;
      if (++seen <= most) {
        sample.push_back(cell);
      } else if (const uint64_t slot = random.next() % seen; slot < most) {
        sample[slot] = cell;
      }
    }
  }
  std::ranges::sort(sample);
  return sample;
}

Scale robust_scale(std::span<const float> sorted) {
  if (sorted.empty()) return {};
  const auto at = [&](double share) -> double {
    return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
  };
  // Wider and wider, for a column that is nearly always the same.
  for (const double tail : {0.1, 0.01, 0.0}) {
    if (const double width = at(1 - tail) - at(tail); width > 0) return {at(0.5), width / 2};
  }
  return {at(0.5)};
}

bool varies(const Field& field, const std::vector<float>& cells, std::span<const History> histories) {
  const int first = field.class_of(cells[histories[0].first]);
  return std::ranges::any_of(histories, [&](const History& history) {
    return std::any_of(cells.begin() + history.first, cells.begin() + history.end,
                       [&](float cell) { return field.class_of(cell) != first; });
  });
}

}  // namespace

void infer_fields(RawTable& table, const FieldOptions& options, Schema& schema) {
  std::map<std::string, Kind> named;
  for (const auto& [names, kind] : {std::pair{&options.numeric, Kind::number},
                                    {&options.categorical, Kind::category},
                                    {&options.dates, Kind::offset}}) {
    for (const std::string& name : *names) {
      if (!named.emplace(table.at(name).name, kind).second)
        throw InputError("the column {} is given two kinds", excerpt(name));
    }
  }
  // The entity is an input only on request, because a model would memorise it.
  std::set<std::string> left_out(schema.time_parts.begin(), schema.time_parts.end());
  left_out.insert({"", schema.entity});
  for (const auto& entry : named) left_out.erase(entry.first);
  left_out.insert(schema.labels.begin(), schema.labels.end());
  std::set<std::string> ignored;
  for (const std::string& name : options.ignored) ignored.insert(table.at(name).name);
  left_out.insert(ignored.begin(), ignored.end());

  if (!schema.time_parts.empty()) {
    join_time_parts(table, schema);
    schema.time_is_counter =
        schema.time_parts.size() == 1 && is_counter(table, table.at(schema.time_column()));
    if (schema.time_is_counter)
      log::info(
          "{} holds plain numbers, so it gives no hour, weekday or month; if they are a spreadsheet's dates, "
          "save them formatted as dates",
          excerpt(schema.time_column()));
    if (!ignored.contains(schema.time_column())) {
      if (!schema.time_is_counter) add_calendar(schema.time_column(), schema);
      schema.fields.push_back({schema.time_column(), Kind::gap});
    }
    left_out.insert(schema.time_column());
  }
  for (const std::string& name : schema.columns) {
    if (left_out.contains(name)) continue;
    infer_field(table, table.at(name), named.contains(name) ? std::optional(named[name]) : std::nullopt,
                schema);
  }
  if (schema.fields.size() > max_fields)
    throw InputError("{} gives {} fields, and the limit is {}; leave some out with --ignore-columns",
                     table.source, schema.fields.size(), max_fields);
}

bool holds_measurements(const RawTable& table, const RawColumn& column) {
  constexpr size_t most_classes = 20;
  const NumberSurvey survey = survey_numbers(table, column);
  if (!survey.is_numeric() || survey.codes > 0) return false;
  std::set<double> values;
  table.for_each(column, [&](int, std::string_view cell) {
    if (values.size() > most_classes) return;
    if (const Reading reading = read_number(cell)) values.insert(reading.under(false));
  });
  return values.size() > most_classes ||
         std::ranges::any_of(values, [](double value) { return value != std::floor(value); });
}

void fit_categories(const EventReader& reader, std::span<const History> training, const FieldOptions& options,
                    Schema& schema) {
  std::vector<bool> trains(reader.table.rows());
  for (const History& history : training) {
    for (int row = history.first; row < history.end; ++row) trains[reader.log.file_rows[row]] = true;
  }
  for (Field& field : schema.fields) {
    if (field.kind != Kind::category) continue;
    boost::unordered_flat_map<std::string_view, int, std::hash<std::string_view>> spellings;
    reader.table.for_each(reader.table.at(field.column), [&](int row, std::string_view cell) {
      if (trains[row]) ++spellings[cell];
    });
    boost::unordered_flat_map<std::string, int64_t> uses;
    for (const auto& [spelling, count] : spellings) {
      if (!is_missing(spelling)) uses[category_key(spelling)] += count;
    }
    std::vector<std::pair<int64_t, std::string>> commonest_first;
    for (const auto& [key, count] : uses) {
      if (count >= fewest_uses) commonest_first.emplace_back(-count, key);
    }
    std::ranges::sort(commonest_first);
    commonest_first.resize(std::min<size_t>(commonest_first.size(), options.max_categories));
    for (auto& entry : commonest_first) field.words.push_back(std::move(entry.second));
    std::ranges::sort(field.words);
  }
}

std::vector<float> bin_edges(std::span<const float> sorted, int bins) {
  std::vector<float> edges;
  std::ranges::unique_copy(sorted, std::back_inserter(edges));
  if (!edges.empty() && std::ssize(edges) <= bins) return {edges.begin() + 1, edges.end()};
  edges.clear();
  for (; bins > 1 && !sorted.empty(); --bins) {
    const float last = sorted[(sorted.size() - 1) / bins];
    sorted = {std::ranges::upper_bound(sorted, last), sorted.end()};
    if (!sorted.empty()) edges.push_back(sorted.front());
  }
  return edges;
}

void fit_numbers(EventLog& log, std::span<const History> training, const FieldOptions& options,
                 Schema& schema) {
  for (size_t i = 0; i < schema.fields.size();) {
    Field& field = schema.fields[i];
    if (field.kind != Kind::category) {
      const std::vector<float> sample = sorted_sample(log.fields[i], training);
      field.edges = bin_edges(sample, options.bins);
      field.scale = robust_scale(sample);
    }
    if (varies(field, log.fields[i], training)) {
      ++i;
      continue;
    }
    log::info("left out {}: {}", excerpt(field.name()),
              field.kind == Kind::category && field.words.empty() ? "no value of it is common enough"
                                                                  : "it never varies");
    schema.fields.erase(schema.fields.begin() + static_cast<ptrdiff_t>(i));
    log.fields.erase(log.fields.begin() + static_cast<ptrdiff_t>(i));
  }
  if (schema.fields.empty()) throw InputError("no column is left to learn from");
}

std::string describe_fields(const Schema& schema) {
  std::string text;
  for (const Field& field : schema.fields) {
    const std::string_view kind = field.kind == Kind::number     ? "numeric"
                                  : field.kind == Kind::category ? "categorical"
                                                                 : "time";
    text += fmt::format("\n  {:<12} {}: {}", kind, field.name(),
                        field.is_withheld ? "withheld"
                                          : fmt::format("{} {}", field.classes() - 2,
                                                        field.kind == Kind::category ? "values" : "bins"));
  }
  return text;
}

}  // namespace clary::data
