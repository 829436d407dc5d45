#include "data/events/event_log.h"

#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>
#include <array>
#include <cfloat>
#include <chrono>
#include <numeric>

#include "data/columns.h"
#include "data/events/conventions.h"
#include "data/events/spelling.h"
#include "data/labels.h"

namespace clary::data {
namespace {

using Kind = Field::Kind;

constexpr float missing = std::numeric_limits<float>::quiet_NaN();
constexpr float unknown = std::numeric_limits<float>::infinity();

template <class T>
using BySpelling = boost::unordered_flat_map<std::string_view, T, std::hash<std::string_view>>;

// JSON records may leave a column out altogether, unless a name in them suggests a typing error.
void require_columns(RawTable& table, const Schema& schema) {
  std::vector<std::string> needed = schema.time_parts;
  for (const Field& field : schema.fields) {
    if (!field.is_withheld && field.column != schema.time_column()) needed.push_back(field.column);
  }
  const auto is_absent = [&](const std::string& name) { return table.find(name) == nullptr; };
  if (std::ranges::none_of(needed, is_absent)) return;
  const size_t known = schema.columns.size() - std::ranges::count_if(schema.columns, is_absent);
  const bool may_lack =
      table.is_sparse && known >= table.columns.size() && !std::ranges::all_of(needed, is_absent);
  for (const std::string& name : needed) {
    if (may_lack && is_absent(name)) table.index_of(name);
    table.at(name);
  }
}

float calendar_cell(Kind kind, double local_time) {
  using namespace std::chrono;
  if (std::isnan(local_time)) return missing;
  const sys_seconds time{seconds(static_cast<int64_t>(std::floor(local_time)))};
  const sys_days day = floor<days>(time);
  if (kind == Kind::hour) return static_cast<float>(floor<hours>(time - day).count());
  return static_cast<float>(kind == Kind::weekday ? weekday(day).iso_encoding()
                                                  : unsigned{year_month_day(day).month()});
}

// A second matters beside a minute, and not beside a month.
float duration_cell(double seconds) {
  return static_cast<float>(std::copysign(std::log1p(std::abs(seconds)), seconds));
}

// If one part is the year, the parts that are named after units change places. The others keep theirs.
std::vector<std::string> largest_unit_first(std::vector<std::string> parts) {
  constexpr std::array<std::string_view, 6> units{"year", "month", "day", "hour", "minute", "second"};
  const auto rank = [&](const std::string& name) {
    return std::ranges::find(units, column_key(name)) - units.begin();
  };
  if (std::ranges::count(parts, 0, rank) == 0) return parts;
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    if (rank(*part) < std::ssize(units))
      std::iter_swap(part, std::ranges::min_element(part, parts.end(), {}, rank));
  }
  return parts;
}

}  // namespace

void join_time_parts(RawTable& table, const Schema& schema) {
  if (schema.time_parts.size() < 2 ||
      std::ranges::count(table.columns, schema.time_column(), &RawColumn::name) > 0)
    return;
  const std::vector<std::string> parts = largest_unit_first(schema.time_parts);
  const size_t year = std::ranges::find(parts, "year", column_key) - parts.begin();
  const size_t joined = table.index_of(schema.time_column());
  std::vector<Cells::Cursor> cursors;
  cursors.reserve(parts.size());
  for (const std::string& part : parts) cursors.emplace_back(table.at(part).cells);
  std::string text;
  for (int row = 0; row < table.rows(); ++row) {
    text.clear();
    bool is_whole = true;
    for (size_t part = 0; part < parts.size(); ++part) {
      std::string_view cell = cursors[part].next();
      is_whole &= !is_missing(cell);
      // A column of whole numbers with a gap in it comes out of pandas as 2013.0.
      if (cell.ends_with(".0") || cell.ends_with(",0")) cell.remove_suffix(2);
      if (!text.empty()) text += ' ';
      // A short year would be taken for the day.
      if (part == year && cell.size() == 2) text += cell < "69" ? "20" : "19";
      text += cell;
    }
    if (is_whole) table.columns[joined].cells.set(row, text);
  }
}

EventReader::EventReader(RawTable raw, const Schema& schema, const Conventions& named)
    : table(std::move(raw)), schema_(schema) {
  require_columns(table, schema);
  join_time_parts(table, schema);
  conventions = settle_conventions(table, schema, named);
}

template <class T>
std::vector<T> EventReader::in_log_order(const std::vector<T>& by_file_row) const {
  std::vector<T> ordered(by_file_row.size());
  std::ranges::transform(log.file_rows, ordered.begin(), [&](int row) { return by_file_row[row]; });
  return ordered;
}

// Numbers the entities in the order of their names. A row without one is a history of its own.
std::vector<int> EventReader::entity_numbers(bool is_one_history) {
  std::vector<int> numbers(table.rows());
  if (schema_.entity.empty() || (is_one_history && table.find(schema_.entity) == nullptr)) return numbers;
  BySpelling<int> seen;
  std::vector<std::pair<std::string_view, int>> names;
  table.for_each(table.at(schema_.entity), [&](int row, std::string_view name) {
    const int next = static_cast<int>(names.size());
    // NA is Namibia's code.
    const bool is_nameless = is_missing(name) && name != "NA";
    if (is_nameless && is_one_history) return;
    numbers[row] = is_nameless ? next : seen.try_emplace(name, next).first->second;
    if (numbers[row] == next) names.emplace_back(name, next);
  });
  if (is_one_history && names.size() > 1) {
    throw InputError("{} mixes the entities {} and {}; send each one's records apart", table.source,
                     excerpt(names[0].first), excerpt(names[1].first));
  }
  std::ranges::sort(names);
  std::vector<int> ranks(std::max<size_t>(names.size(), 1));
  for (int rank = 0; rank < std::ssize(names); ++rank) {
    ranks[names[rank].second] = rank;
    log.entities.set(rank, names[rank].first);
  }
  for (int& number : numbers) number = ranks[number];
  return numbers;
}

void EventReader::order_rows(bool is_one_history) {
  const std::vector<int> entities = entity_numbers(is_one_history);
  log.histories.resize(std::ranges::max(entities) + 1);
  for (const int entity : entities) ++log.histories[entity].end;
  int first = 0;
  for (History& history : log.histories) first += std::exchange(history, {first, first}).end;
  log.file_rows.resize(entities.size());
  for (int row = 0; row < table.rows(); ++row) log.file_rows[log.histories[entities[row]].end++] = row;
  if (schema_.time_parts.empty()) return;

  const std::vector<double> times = read_times(schema_.time_column(), false);
  std::vector<std::pair<double, int>> keyed;
  for (const History& history : log.histories) {
    keyed.clear();
    // A row without a time stays behind the one before it.
    double time = -DBL_MAX;
    for (const int row : std::span(log.file_rows).subspan(history.first, history.end - history.first))
      keyed.emplace_back(time = std::isnan(times[row]) ? time : times[row], row);
    std::ranges::sort(keyed);
    std::ranges::transform(keyed, log.file_rows.begin() + history.first, &std::pair<double, int>::second);
  }
  log.times = in_log_order(times);
}

std::vector<double> EventReader::read_times(const std::string& name, bool as_local) const {
  const RawColumn& column = table.at(name);
  const bool is_counter = schema_.time_is_counter && name == schema_.time_column();
  const bool other_convention =
      (is_counter ? conventions.decimal_comma : conventions.month_first).value_or(false) &&
      !(is_counter && column.has_numbers);
  std::vector<double> times(table.rows(), missing);
  table.for_each(column, [&](int row, std::string_view cell) {
    if (is_missing(cell)) return;
    const Reading reading = is_counter ? read_number(cell) : read_instant(cell);
    if (!reading) {
      throw InputError("{}: {} in the column {} is not {}", table.place(row), excerpt(cell), excerpt(name),
                       is_counter ? "a number" : "a time such as 2024-03-31 17:05 or 31/03/2024");
    }
    times[row] = reading.under(other_convention) + (as_local ? reading.zone : 0);
  });
  return times;
}

std::vector<double> EventReader::read_targets(const std::string& label) const {
  const RawColumn& column = table.at(label);
  std::vector<double> targets(table.rows(), missing);
  table.for_each(column, [&](int row, std::string_view cell) {
    if (is_missing(cell)) return;
    targets[row] = read_number(cell).under(conventions.decimal_comma.value_or(false) && !column.has_numbers);
    if (!(std::abs(targets[row]) <= FLT_MAX))
      throw InputError("{}: the label {} is not a number", table.place(row), excerpt(cell));
  });
  return in_log_order(targets);
}

std::vector<Label> EventReader::read_classes(const std::string& label) {
  const RawColumn& column = table.at(label);
  LabelSet set;
  std::vector<int> spellings(table.rows(), -1);
  table.for_each(column, [&](int row, std::string_view cell) {
    if (!is_missing_label(cell))
      spellings[row] =
          set.add(cell, column.has_strings ? ValueType::text : ValueType::untyped, table.place_in_file(row));
  });
  LabelSet::Result result = set.resolve();
  std::vector<float>& classes = log.labels.emplace_back();
  classes.reserve(spellings.size());
  for (const int row : log.file_rows) {
    const int index = spellings[row] < 0 ? -1 : result.label_of_spelling[spellings[row]];
    classes.push_back(index < 0 ? missing : static_cast<float>(index));
  }
  return std::move(result.labels);
}

std::vector<float> EventReader::read_numbers(const Field& field) const {
  const RawColumn& column = table.at(field.column);
  const bool decimal_comma = conventions.decimal_comma.value_or(false) && !column.has_numbers;
  std::vector<float> cells(table.rows(), missing);
  table.for_each(column, [&](int row, std::string_view cell) {
    if (is_missing(cell)) return;
    if (const Reading reading = read_number(cell)) {
      cells[row] = static_cast<float>(std::clamp<double>(reading.under(decimal_comma), -FLT_MAX, FLT_MAX));
    } else if (std::ranges::binary_search(field.words, category_key(cell))) {
      cells[row] = unknown;
    } else {
      throw InputError("{}: {} in the column {} is not a number", table.place(row), excerpt(cell),
                       excerpt(field.column));
    }
  });
  return in_log_order(cells);
}

std::vector<float> EventReader::read_categories(const Field& field) const {
  const auto cell_of = [&](std::string_view text) {
    if (is_missing(text)) return missing;
    const auto [first, end] = std::ranges::equal_range(field.words, category_key(text));
    return first == end ? unknown : static_cast<float>(first - field.words.begin());
  };
  BySpelling<float> known;
  std::vector<float> cells(table.rows());
  table.for_each(table.at(field.column), [&](int row, std::string_view text) {
    const auto [entry, is_new] = known.try_emplace(text);
    if (is_new) entry->second = cell_of(text);
    cells[row] = entry->second;
  });
  return in_log_order(cells);
}

std::vector<float> EventReader::read_time_field(const Field& field) {
  std::vector<float> cells(table.rows(), missing);
  if ((field.kind == Kind::gap || field.kind == Kind::offset) && log.times.empty()) return cells;
  if (field.kind == Kind::gap) {
    for (const History& history : log.histories) {
      for (int row = history.first + 1; row < history.end; ++row)
        cells[row] = duration_cell(log.times[row] - log.times[row - 1]);
    }
  } else if (field.kind == Kind::offset) {
    const std::vector<double> times = read_times(field.column, false);
    for (size_t row = 0; row < cells.size(); ++row)
      cells[row] = duration_cell(times[log.file_rows[row]] - log.times[row]);
  } else {
    if (local_times_.first != field.column)
      local_times_ = {field.column, in_log_order(read_times(field.column, true))};
    std::ranges::transform(local_times_.second, cells.begin(),
                           [&](double time) { return calendar_cell(field.kind, time); });
  }
  return cells;
}

void EventReader::read_fields() {
  for (std::span rest(schema_.fields); !rest.empty(); rest = rest.subspan(1)) {
    const Field& field = rest.front();
    log.fields.push_back(field.is_withheld              ? std::vector(table.rows(), missing)
                         : field.kind == Kind::number   ? read_numbers(field)
                         : field.kind == Kind::category ? read_categories(field)
                                                        : read_time_field(field));
    if (!field.is_withheld && std::ranges::count(rest, field.column, &Field::column) == 1)
      table.forget_cells(field.column);
  }
  local_times_ = {};
}

EventLog read_events(RawTable table, const Schema& schema, const Conventions& named, bool is_one_history) {
  EventReader reader(std::move(table), schema, named);
  reader.order_rows(is_one_history);
  reader.read_fields();
  return std::move(reader.log);
}

TableHints hints_for(const Schema& schema, std::string encoding) {
  return {std::move(encoding), schema.columns, {schema.columns_without_labels(), schema.columns}};
}

}  // namespace clary::data
