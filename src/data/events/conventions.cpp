#include "data/events/conventions.h"

#include <array>
#include <map>

#include "data/events/spelling.h"
#include "data/lines.h"

namespace clary::data {
namespace {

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
