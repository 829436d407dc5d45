#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace clary::data {

// The most that one line, or one table row of several lines, may hold.
inline constexpr size_t max_row_bytes = size_t{256} << 20;

// A line of a file, counted from 1.
struct Place {
  std::string_view source;
  int64_t line = 0;

  std::string name() const { return fmt::format("{}, line {}", source, line); }

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    throw InputError("{}: {}", name(), fmt::format(format, std::forward<Args>(args)...));
  }
};

// Removes the first line and its LF, CRLF or CR from `text`.
std::string_view take_line(std::string_view& text);

// At every delimiter, without regard to quotes.
std::vector<std::string_view> split(std::string_view line, char delimiter);

// The start of a user's text, in quotes, for a message.
std::string excerpt(std::string_view text);

class Decoder;

// Streams a text file, gzipped or not, as lines of valid UTF-8. "-" is standard input.
class LineReader {
 public:
  // `encoding` is an ICU name. A byte order mark overrides it.
  LineReader(const fs::path& path, const std::string& encoding);
  ~LineReader();

  // An unread line, or nullptr past the end. It stays valid until next() has returned it.
  const std::string* peek(size_t ahead = 0);
  bool next(std::string& line);

  const std::string& source() const { return source_; }
  // The line that next() returned last.
  Place place() const { return {source_, lines_read_}; }

 private:
  void read_block();

  std::string source_;
  std::unique_ptr<Decoder> decoder_;
  std::deque<std::string> lines_;
  std::string unfinished_line_;
  int64_t lines_read_ = 0;
  bool after_carriage_return_ = false;
  bool at_end_ = false;
};

}  // namespace clary::data
