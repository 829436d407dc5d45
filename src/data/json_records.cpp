#include "data/json_records.h"

#include <algorithm>

namespace clary::data {
namespace {

json::parse_options parse_options() {
  json::parse_options options;
  options.max_depth = max_json_depth;
  options.allow_trailing_commas = true;
  return options;
}

}  // namespace

JsonRecordReader::JsonRecordReader(LineReader& lines) : lines_(lines), parser_({}, parse_options()) {}

bool JsonRecordReader::read_line() {
  if (!lines_.next(line_)) return false;
  // Keeps the tokens of two lines apart, and makes a line break inside a string an error.
  unread_ = line_ += '\n';
  return true;
}

bool JsonRecordReader::find_object() {
  while (!unread_.empty() || read_line()) {
    unread_.remove_prefix(std::min(unread_.find_first_not_of(" \t\n,"), unread_.size()));
    if (unread_.empty()) continue;
    if (unread_[0] == '{') return true;
    if (unread_[0] != (is_in_array_ ? ']' : '[')) {
      lines_.place().fail("expected a JSON object, but found {}", excerpt(take_line(unread_)));
    }
    is_in_array_ = !is_in_array_;
    unread_.remove_prefix(1);
  }
  if (is_in_array_) lines_.place().fail("the file ends before the JSON array does");
  return false;
}

bool JsonRecordReader::next(JsonRecord& record) {
  if (!find_object()) return false;
  record.place = lines_.place();
  parser_.reset();
  while (!parser_.done()) {
    if (unread_.empty() && !read_line()) record.place.fail("invalid JSON: the object is never closed");
    boost::system::error_code error;
    unread_.remove_prefix(parser_.write_some(unread_.data(), unread_.size(), error));
    if (!error) continue;
    const int64_t line = lines_.place().line;
    record.place.fail("invalid JSON at byte {}{}: {}", line_.size() - unread_.size() + 1,
                      line == record.place.line ? "" : fmt::format(" of line {}", line), error.message());
  }
  record.members = std::move(parser_.release().get_object());
  return true;
}

}  // namespace clary::data
