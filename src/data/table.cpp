#include "data/table.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/unicode.h"

namespace clary::data {
namespace {

constexpr size_t quoting_sample_lines = 10'000;

bool has_quote(std::string_view text) { return text.find('"') != std::string_view::npos; }

}  // namespace

TableReader::TableReader(LineReader& lines, Layout layout)
    : lines_(lines), layout_(std::move(layout)), parser_(layout_.dialect) {
  if (layout_.dialect.delimiter != '\t') quotes_are_literal_ = false;
  for (size_t i = 0; i < layout_.lines_above && lines_.next(line_); ++i) {
    if (line_.find_first_not_of(" \t,;|\"") == std::string::npos) continue;
    log::info("{}: skipped {} above the table", lines_.place().name(), excerpt(line_));
  }
  Row header;
  if (layout_.has_header) read_row(header);
}

bool TableReader::has_literal_quotes() {
  const size_t width = layout_.columns.size();
  const auto is_whole_row = [&](size_t ahead) { return split(*lines_.peek(ahead), '\t').size() >= width; };
  bool joins_whole_rows = false;
  for (size_t first = 0, next = 1; first < quoting_sample_lines && lines_.peek(first); first = next++) {
    if (!has_quote(*lines_.peek(first))) continue;
    if (!is_whole_row(first)) return false;
    RowParser parser(layout_.dialect);
    RowParser::State state = parser.feed(*lines_.peek(first));
    for (; state == RowParser::State::inside_quotes && next < quoting_sample_lines && lines_.peek(next);
         ++next) {
      // Only a line break inside a quoted cell leaves a part of a row on a line.
      if (!lines_.peek(next)->empty() && !is_whole_row(next)) return false;
      state = parser.feed(*lines_.peek(next));
    }
    if (state != RowParser::State::complete || parser.saw_bare_quote()) return true;
    std::vector<std::string> cells;
    parser.take(cells);
    if (std::ranges::any_of(cells, has_quote)) return false;
    const bool is_one_line = next == first + 1;
    const std::vector<std::string_view> parts = split(*lines_.peek(first), '\t');
    if (is_one_line && cells.size() != parts.size()) return false;
    if (width > 1 && std::ranges::all_of(parts, has_quote)) return false;
    joins_whole_rows |= !is_one_line && width > 1;
  }
  return joins_whole_rows;
}

bool TableReader::read_row(Row& row) {
  const std::string* upcoming = lines_.peek();
  if (upcoming == nullptr) return false;
  if (!quotes_are_literal_ && has_quote(*upcoming)) quotes_are_literal_ = has_literal_quotes();
  lines_.next(line_);
  row.line = lines_.place().line;
  if (quotes_are_literal_.value_or(false)) {
    const std::vector<std::string_view> cells = split(line_, '\t');
    row.cells.assign(cells.begin(), cells.end());
    return true;
  }
  RowParser::State state = parser_.feed(line_);
  for (size_t size = line_.size(); state == RowParser::State::inside_quotes; size += line_.size() + 1) {
    if (size > max_row_bytes || !lines_.next(line_)) break;
    state = parser_.feed(line_);
  }
  if (state != RowParser::State::complete) {
    throw_quote_error(state, lines_.source(), row.line, lines_.place().line);
  }
  parser_.take(row.cells);
  return true;
}

bool TableReader::next(Row& row) {
  const size_t width = layout_.columns.size();
  while (read_row(row)) {
    const size_t used = used_width(row.cells);
    // In a table of one column, "" is how an empty cell is told from a blank line.
    if (used == 0 && !(width == 1 && has_quote(line_))) continue;
    const Place place{lines_.source(), row.line};
    if (used > width || row.cells.size() < width) {
      const bool is_wide = used > width;
      place.fail("expected {} cells, as on line {}, but found {}; {}", width, layout_.lines_above + 1,
                 row.cells.size(),
                 is_wide ? "put a cell that holds the separator in quotes"
                         : "is a cell missing, or a line break unquoted?");
    }
    row.cells.resize(width);
    if (!layout_.has_header || !std::ranges::equal(row.cells, layout_.columns, {}, trim)) return true;
    log::info("{}: skipped a repeat of the header", place.name());
  }
  return false;
}

}  // namespace clary::data
