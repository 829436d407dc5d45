#include "data/layout.h"

#include <algorithm>
#include <optional>
#include <span>
#include <tuple>

#include "base/unicode.h"
#include "data/values.h"

namespace clary::data {
namespace {

constexpr size_t sample_lines = 1000;
constexpr size_t sample_lines_per_row = 100;
constexpr size_t max_title_rows = 30;

struct SampleRow {
  size_t lines_above;
  std::vector<std::string> cells;
};
using Rows = std::span<const SampleRow>;

// A line whose quoting fails is split as it stands: the dialect may be wrong, and faults are reported later.
std::vector<SampleRow> sample_rows(LineReader& lines, size_t start, Dialect dialect) {
  std::vector<SampleRow> rows;
  for (size_t first = start, next = start; first < sample_lines && lines.peek(first); first = next) {
    RowParser parser(dialect);
    auto state = RowParser::State::inside_quotes;
    while (state == RowParser::State::inside_quotes && next < first + sample_lines_per_row &&
           lines.peek(next)) {
      state = parser.feed(*lines.peek(next++));
    }
    SampleRow row{first, {}};
    if (state == RowParser::State::complete) {
      parser.take(row.cells);
    } else {
      for (const std::string_view cell : split(*lines.peek(first), dialect.delimiter)) {
        row.cells.emplace_back(cell);
      }
      next = first + 1;
    }
    if (used_width(row.cells) > 0) rows.push_back(std::move(row));
  }
  return rows;
}

// pandas leaves the name of its index empty, so ",text" is a header.
bool is_title(const SampleRow& row) {
  const auto filled = std::ranges::count_if(row.cells, [](const auto& cell) { return !trim(cell).empty(); });
  return filled == 1 && !(row.cells.size() == 2 && row.cells[0].empty());
}

// Whether a cell of the first row is a value of its column. A copy of the whole row is a repeated header.
bool recurs(Rows rows, size_t column) {
  const auto& first = rows[0].cells;
  const std::string value = comparable(first[column]);
  return !value.empty() && std::ranges::any_of(rows.subspan(1), [&](const SampleRow& row) {
    return column < row.cells.size() && row.cells != first && comparable(row.cells[column]) == value;
  });
}

bool starts_with_known_header(Rows rows, const NamePredicate& is_known_name) {
  for (size_t column = 0; column < rows[0].cells.size(); ++column) {
    const std::string_view name = trim(rows[0].cells[column]);
    if (is_known_name(name) && !parse_number(name) && (!recurs(rows, column) || name == "text")) return true;
  }
  return false;
}

bool is_sentence(std::string_view cell, bool is_only_column) {
  const int length = count_code_points(cell);
  const bool is_punctuated = cell.ends_with('.') || cell.ends_with('!');
  return cell.ends_with("。") || cell.ends_with("！") || (is_punctuated && length > 12) || length > 100 ||
         (is_only_column && std::ranges::count(cell, ' ') >= 3);
}

bool starts_with_data(Rows rows) {
  const auto& cells = rows[0].cells;
  // pandas numbers the columns that have no names, after an empty name for its index.
  const size_t index_columns = cells[0].empty() ? 1 : 0;
  bool is_numbering = true;
  bool has_value = false;
  for (size_t column = index_columns; column < cells.size(); ++column) {
    const std::string_view cell = trim(cells[column]);
    is_numbering &= cell == std::to_string(column - index_columns);
    has_value |= parse_number(cell) || is_sentence(cell, cells.size() == 1) || recurs(rows, column);
  }
  return has_value && !is_numbering;
}

struct Candidate {
  Layout layout;
  int64_t fitting_rows = 0;
};

std::optional<Candidate> try_dialect(LineReader& lines, size_t start, Dialect dialect, bool is_one_column,
                                     const NamePredicate& is_known_name) {
  const std::vector<SampleRow> sample = sample_rows(lines, start, dialect);
  if (sample.empty()) return std::nullopt;
  const Rows top = Rows(sample).first(std::min(sample.size(), max_title_rows));
  const auto untitled = is_one_column ? top.end() : std::ranges::find_if_not(top, is_title);
  Rows rows = Rows(sample).subspan(untitled == top.end() ? 0 : untitled - top.begin());

  Layout layout{.dialect = dialect};
  for (size_t skipped = 0; skipped < std::min(rows.size(), max_title_rows); ++skipped) {
    const Rows rest = rows.subspan(skipped);
    if (!starts_with_known_header(rest, is_known_name)) continue;
    if (skipped > 0 && (starts_with_data(rest) || (!is_one_column && is_title(rest[0])))) continue;
    layout.has_known_header = true;
    rows = rest;
    break;
  }
  const auto& first = rows[0].cells;
  if (!is_one_column && first.size() == 1) return std::nullopt;
  const auto is_indented = [](const std::string& cell) { return cell.starts_with(' '); };
  if (dialect.delimiter != '\t' && !dialect.is_padded && first.size() > 1 &&
      std::all_of(first.begin() + 1, first.end(), is_indented)) {
    return try_dialect(lines, start, {dialect.delimiter, true}, is_one_column, is_known_name);
  }

  layout.lines_above = rows[0].lines_above;
  layout.has_header = layout.has_known_header || !starts_with_data(rows);
  const size_t width = layout.has_header ? used_width(first) : first.size();
  for (size_t column = 0; column < width; ++column) {
    layout.columns.push_back(layout.has_header ? std::string(trim(first[column]))
                                               : fmt::format("column {}", column + 1));
  }
  const int64_t fitting_rows = std::ranges::count_if(rows, [width](const SampleRow& row) {
    return row.cells.size() >= width && used_width(row.cells) <= width;
  });
  layout.is_regular = 2 * fitting_rows >= std::ssize(rows);
  return Candidate{std::move(layout), fitting_rows};
}

// Excel's "sep=;", which it may pad to the table's width when it saves the file again.
std::optional<char> declared_delimiter(std::string_view line) {
  if (line.starts_with('"') && line.ends_with('"') && line.size() > 1) line = line.substr(1, line.size() - 2);
  if (line.size() < 5 || fold_case(line).substr(0, 4) != "sep=") return std::nullopt;
  if (line.find_first_not_of(line[4], 4) != std::string_view::npos) return std::nullopt;
  return line[4];
}

}  // namespace

size_t used_width(const std::vector<std::string>& cells) {
  size_t width = cells.size();
  while (width > 0 && trim(cells[width - 1]).empty()) --width;
  return width;
}

Layout find_layout(LineReader& lines, const NamePredicate& is_known_name) {
  if (lines.peek() == nullptr) return {};
  if (const std::optional<char> delimiter = declared_delimiter(*lines.peek())) {
    auto declared = try_dialect(lines, 1, {*delimiter}, false, is_known_name);
    if (!declared) declared = try_dialect(lines, 1, {*delimiter}, true, is_known_name);
    return declared ? declared->layout : Layout{};
  }

  // Rarer characters come first and win ties: texts hold commas far more often than semicolons.
  const auto merit = [](const Candidate& candidate) {
    return std::tuple(candidate.layout.has_known_header, candidate.layout.is_regular, candidate.fitting_rows);
  };
  std::optional<Candidate> best;
  for (const char delimiter : {'\t', ';', '|', ','}) {
    auto candidate = try_dialect(lines, 0, {delimiter}, false, is_known_name);
    if (candidate && (!best || merit(*candidate) > merit(*best))) best = std::move(candidate);
  }
  if (best && best->layout.has_known_header && best->layout.is_regular) return best->layout;

  // A file of one column need not quote its commas.
  const auto one_column = try_dialect(lines, 0, {'\t'}, true, is_known_name);
  if (!one_column) return {};
  const bool has_columns = best && (best->layout.has_known_header || best->layout.is_regular);
  return has_columns && !one_column->layout.has_known_header ? best->layout : one_column->layout;
}

}  // namespace clary::data
