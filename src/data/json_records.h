#pragma once

#include <boost/json/stream_parser.hpp>

#include <string>
#include <string_view>

#include "base/json.h"
#include "data/lines.h"

namespace clary::data {

struct JsonRecord {
  // Where the object starts.
  Place place;
  json::object members;
};

// Streams the objects of JSON Lines, or of a JSON array. An object may span lines. `lines` must outlive it.
class JsonRecordReader {
 public:
  explicit JsonRecordReader(LineReader& lines);

  bool next(JsonRecord& record);

 private:
  bool find_object();
  bool read_line();

  LineReader& lines_;
  json::stream_parser parser_;
  std::string line_;
  std::string_view unread_;
  bool is_in_array_ = false;
};

}  // namespace clary::data
