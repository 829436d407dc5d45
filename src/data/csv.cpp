#include "data/csv.h"

#include <csv.h>

#include <new>

#include "base/error.h"
#include "base/unicode.h"
#include "data/lines.h"

namespace clary::data {
namespace {

// Strict, because lenient libcsv lets an unclosed quote swallow rows up to the next quoted cell.
constexpr unsigned char strict = CSV_STRICT | CSV_REPALL_NL;
constexpr unsigned char lenient = CSV_REPALL_NL;

void destroy(csv_parser* parser) {
  csv_free(parser);
  delete parser;
}

}  // namespace

RowParser::RowParser(Dialect dialect) : parser_(new csv_parser, destroy) {
  csv_init(parser_.get(), strict);
  csv_set_delim(parser_.get(), dialect.delimiter);
  csv_set_blk_size(parser_.get(), 1 << 16);
  if (!dialect.is_padded) csv_set_space_func(parser_.get(), [](unsigned char) { return 0; });
}

size_t RowParser::parse(std::string_view bytes) {
  const auto on_cell = [](void* cell, size_t size, void* self) {
    static_cast<RowParser*>(self)->cells_.emplace_back(static_cast<const char*>(cell), size);
  };
  const auto on_row = [](int, void* self) { static_cast<RowParser*>(self)->is_complete_ = true; };
  const size_t parsed = csv_parse(parser_.get(), bytes.data(), bytes.size(), on_cell, on_row, this);
  if (csv_error(parser_.get()) == CSV_ENOMEM) throw std::bad_alloc();
  return parsed;
}

RowParser::State RowParser::feed(std::string_view line) {
  is_complete_ = false;
  for (line.remove_prefix(parse(line)); !line.empty(); line.remove_prefix(parse(line))) {
    if (parser_->quoted != 0) return State::malformed;
    saw_bare_quote_ = true;
    csv_set_opts(parser_.get(), lenient);
    line.remove_prefix(parse(line.substr(0, 1)));
    csv_set_opts(parser_.get(), strict);
  }
  parse("\n");
  return is_complete_ ? State::complete : State::inside_quotes;
}

void RowParser::take(std::vector<std::string>& cells) {
  cells.swap(cells_);
  cells_.clear();
}

void throw_quote_error(RowParser::State state, std::string_view source, int64_t first_line,
                       int64_t last_line) {
  const Place place{source, first_line};
  constexpr std::string_view advice = "put the whole cell in quotes, and double each quote inside it";
  if (state == RowParser::State::inside_quotes) place.fail("unclosed quote; {}", advice);
  if (first_line == last_line) place.fail("text follows a closing quote; {}", advice);
  place.fail("unclosed quote, or a stray one on line {}; {}", last_line, advice);
}

std::vector<std::vector<std::string>> parse_csv(std::string_view text, std::string_view source) {
  require_utf8(text, source);
  text = without_bom(text);
  std::vector<std::vector<std::string>> rows;
  RowParser parser({});
  int64_t first_line = 1;
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    const RowParser::State state = parser.feed(line);
    if (state == RowParser::State::inside_quotes && !text.empty()) continue;
    if (state != RowParser::State::complete) throw_quote_error(state, source, first_line, number);
    if (!line.empty()) parser.take(rows.emplace_back());
    first_line = number + 1;
  }
  return rows;
}

}  // namespace clary::data
