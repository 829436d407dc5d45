#include "data/events/conventions.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <set>

#include "data/events/spelling.h"
#include "data/lines.h"

namespace clary::data {
namespace {

// As in 24-03-31, with or without a time after it.
bool has_short_parts(std::string_view cell) {
  constexpr std::string_view shape = "00-00-00 ";
  return cell.size() + 1 >= shape.size() && cell[2] != ':' &&
         std::ranges::equal(cell.substr(0, shape.size()), shape.substr(0, cell.size()), {}, is_digit,
                            is_digit);
}

bool is_end_of_month(const Reading& date) {
  using namespace std::chrono;
  if (std::isnan(date.usual)) return false;
  const sys_seconds time(seconds(std::lround(date.usual) + date.zone));
  return year_month_day(floor<days>(time) + days(1)).day() == day(1);
}

struct Evidence {
  void note(const RawTable& table, int row, std::string_view cell, const Reading& reading) {
    std::string* example = reading.is_ambiguous() ? &ambiguous
                           : std::isnan(reading.usual) != std::isnan(reading.other)
                               ? &decisive.at(std::isnan(reading.usual) ? 1 : 0)
                               : nullptr;
    if (example != nullptr && example->empty())
      *example = fmt::format("{} ({})", excerpt(cell), table.place(row));
  }

  std::optional<bool> settle(std::optional<bool> named, std::optional<bool> remembered,
                             std::string_view advice) const {
    const bool is_shown = decisive[0].empty() != decisive[1].empty();
    const bool shown = decisive[0].empty();
    if (named && is_shown && shown != *named && !ambiguous.empty())
      throw InputError("{} contradicts the option; {}", decisive.at(shown ? 1 : 0), advice);
    if (named) return named;
    if (is_shown) return shown;
    if (ambiguous.empty() || (remembered && decisive[0].empty())) return remembered;
    if (decisive[0].empty()) throw InputError("{} can be read in two ways; {}", ambiguous, advice);
    throw InputError("{} can be read in two ways, as {} and {} differ; {}", ambiguous, decisive[0],
                     decisive[1], advice);
  }

  // The first cell that only the usual convention reads, and the first that only the other does.
  std::array<std::string, 2> decisive;
  std::string ambiguous;
};

// Two spellings of a time that a single cell cannot tell from a more usual one, and a column can.
void refuse_misleading_times(const RawTable& table, const RawColumn& column, bool has_named_order) {
  std::set<std::string_view> dates_with_hours;
  std::set<std::string_view> first_parts;
  std::set<std::string_view> third_parts;
  bool ends_months = true;
  Cells::Cursor cursor(column.cells);
  for (int row = 0; row < table.rows(); ++row) {
    const std::string_view cell = cursor.next();
    if (is_missing(cell)) continue;
    if (cell.size() == 10 && std::ranges::all_of(cell, is_digit) && cell >= "19" && cell < "21" &&
        read_date(cell)) {
      dates_with_hours.insert(cell.substr(0, 8));
    } else if (has_short_parts(cell)) {
      first_parts.insert(cell.substr(0, 2));
      third_parts.insert(cell.substr(6, 2));
      ends_months = ends_months && is_end_of_month(read_date(cell));
    } else {
      return;
    }
  }
  if (dates_with_hours.size() >= 3)
    throw InputError(
        "{}: the column {} seems to hold a date and an hour in ten digits, which would be read as a Unix "
        "time; add the minutes, as in 202403311700",
        table.source, excerpt(column.name));
  if (has_named_order || third_parts.empty() || ends_months || *third_parts.begin() < "01" ||
      *third_parts.rbegin() > "31")
    return;
  // As years, these would be many, each with the same few days.
  if (third_parts.size() >= 3 * first_parts.size() && *first_parts.begin() > "12")
    throw InputError(
        "{}: the dates of the column {} seem to start with a year of two digits; write all four, or pass "
        "--date-order dmy if the day is first",
        table.source, excerpt(column.name));
}

}  // namespace

Conventions settle_conventions(const RawTable& table, const Schema& schema, const Conventions& named) {
  std::map<std::string, bool> holds_dates;
  for (const Field& field : schema.fields) {
    if (field.kind != Field::Kind::category && !field.is_withheld)
      holds_dates[field.column] = field.kind != Field::Kind::number;
  }
  for (size_t label = 0; label < schema.label_scales.size(); ++label)
    holds_dates[schema.labels[label]] = false;
  if (!schema.time_parts.empty()) holds_dates[schema.time_column()] = !schema.time_is_counter;

  Evidence dates;
  Evidence numbers;
  bool has_comma = false;
  for (const auto& entry : holds_dates) {
    const RawColumn* column = table.find(entry.first);
    if (column != nullptr && entry.second)
      refuse_misleading_times(table, *column, named.month_first.has_value());
    if (column == nullptr || column->has_numbers) continue;
    table.for_each(*column, [&](int row, std::string_view cell) {
      if (entry.second) return dates.note(table, row, cell, read_date(cell));
      const bool comma = cell.find(',') != std::string_view::npos;
      if (!comma && cell.find('.') == std::string_view::npos) return;
      const Reading reading = read_number(cell);
      has_comma |= comma && reading;
      numbers.note(table, row, cell, reading);
    });
  }
  // With no comma anywhere, 1.234 is what it seems.
  const std::optional<bool> usual_mark = has_comma ? std::nullopt : std::optional(false);
  return {dates.settle(named.month_first, schema.conventions.month_first,
                       "write the year first, or pass --date-order dmy or mdy"),
          numbers.settle(named.decimal_comma,
                         schema.conventions.decimal_comma ? schema.conventions.decimal_comma : usual_mark,
                         "pass --decimal-mark point or comma")};
}

}  // namespace clary::data
