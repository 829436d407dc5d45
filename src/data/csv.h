#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct csv_parser;

namespace clary::data {

// The rows of headerless comma-separated UTF-8, without its empty lines. Rows may differ in length. Bad
// quoting is an InputError that starts with `source` and names the line.
std::vector<std::vector<std::string>> parse_csv(std::string_view text, std::string_view source);

struct Dialect {
  char delimiter = ',';
  // The file puts spaces around its delimiters, so they are no part of the cells.
  bool is_padded = false;
};

// Assembles rows from lines. A quote inside an unquoted cell (5'4") is an ordinary character.
class RowParser {
 public:
  enum class State { complete, inside_quotes, malformed };

  explicit RowParser(Dialect dialect);

  // Takes a line without its line end. After `malformed` the parser is spent.
  State feed(std::string_view line);

  // Hands over the complete row, and keeps the old storage of `cells` for the next.
  void take(std::vector<std::string>& cells);

  // No CSV writer leaves a quote in an unquoted cell.
  bool saw_bare_quote() const { return saw_bare_quote_; }

 private:
  size_t parse(std::string_view bytes);

  std::unique_ptr<csv_parser, void (*)(csv_parser*)> parser_;
  std::vector<std::string> cells_;
  bool is_complete_ = false;
  bool saw_bare_quote_ = false;
};

// Explains why the row that starts at `first_line` did not complete at `last_line`.
[[noreturn]] void throw_quote_error(RowParser::State state, std::string_view source, int64_t first_line,
                                    int64_t last_line);

}  // namespace clary::data
