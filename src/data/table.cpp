#include "data/table.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/unicode.h"

namespace clary::data {
namespace {

constexpr size_t quoting_sample_lines = 10'000;

bool has_quote(const std::string& line) { return line.find('"') != std::string::npos; }

}  // namespace

TableReader::TableReader(LineReader& lines, Layout layout)
    : lines_(lines), layout_(std::move(layout)), parser_(layout_.dialect) {
  if (layout_.dialect.delimiter != '\t') quotes_are_literal_ = false;
  for (size_t i = 0; i < layout_.lines_above && lines_.next(line_); ++i) {
    if (line_.find_first_not_of(" \t,;|\"") == std::string::npos) continue;
    log::info("{}, line {}: skipped {} above the table", lines_.source(), i + 1, excerpt(line_));
  }
  Row header;
  if (layout_.has_header) read_row(header);
}

bool TableReader::has_literal_quotes() {
  const size_t width = layout_.columns.size();
  const auto is_whole_row = [width](const std::string& line) { return split(line, '\t').size() >= width; };
  for (size_t ahead = 0; ahead < quoting_sample_lines && lines_.peek(ahead); ++ahead) {
    const std::string& line = *lines_.peek(ahead);
    if (!has_quote(line)) continue;
    if (!is_whole_row(line)) return false;
    RowParser parser(layout_.dialect);
    const RowParser::State state = parser.feed(line);
    if (state == RowParser::State::malformed || parser.saw_bare_quote()) return true;
    if (state == RowParser::State::inside_quotes) {
      // Either the last cell has a line break, or the next line is a row of its own.
      while (lines_.peek(++ahead) && lines_.peek(ahead)->empty()) continue;
      return width > 1 && (lines_.peek(ahead) == nullptr || is_whole_row(*lines_.peek(ahead)));
    }
    std::vector<std::string> cells;
    parser.take(cells);
    if (cells.size() != split(line, '\t').size() || std::ranges::any_of(cells, has_quote)) return false;
  }
  return false;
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
    if (used > width || row.cells.size() < width) {
      const bool is_wide = used > width;
      Place{lines_.source(), row.line}.fail("expected {} cells, as on line {}, but found {}; {}", width,
                                            layout_.lines_above + 1, row.cells.size(),
                                            is_wide ? "put a cell that holds the separator in quotes"
                                                    : "is a cell missing, or a line break unquoted?");
    }
    row.cells.resize(width);
    if (!layout_.has_header || !std::ranges::equal(row.cells, layout_.columns, {}, trim)) return true;
    log::info("{}, line {}: skipped a repeat of the header", lines_.source(), row.line);
  }
  return false;
}

}  // namespace clary::data
