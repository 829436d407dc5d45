#include "text/json_tables.h"

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/value_stack.hpp>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/unicode.h"

namespace clary::text {
namespace {

using ErrorCode = boost::system::error_code;

// `tokenizers` divides a decimal's digits by a power of ten, which can miss the nearest double.
// That last bit breaks ties between Unigram spellings, so scores are read in the same way.
double read_decimal(std::string_view text, double otherwise) {
  constexpr int max_exact_digits = std::numeric_limits<uint64_t>::digits10;
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative);
  if (text.size() > max_exact_digits + 1 || text.find('.') == std::string_view::npos) return otherwise;
  uint64_t digits = 0;
  double scale = 0;
  for (const char character : text) {
    if (character == 'e' || character == 'E') return otherwise;
    if (character != '.') digits = 10 * digits + (character - '0');
    scale = character == '.' ? 1 : 10 * scale;
  }
  return (negative ? -1 : 1) * static_cast<double>(digits) / scale;
}

// The callbacks of json::basic_parser.
class Handler {
 public:
  static constexpr size_t max_object_size = json::object::max_size();
  static constexpr size_t max_array_size = json::array::max_size();
  static constexpr size_t max_key_size = json::string::max_size();
  static constexpr size_t max_string_size = json::string::max_size();

  explicit Handler(const std::vector<JsonPath>& table_paths)
      : table_paths_(table_paths), tables_(table_paths.size()) {
    rest_.reset();
  }

  TabularJson release() { return {std::move(tables_), rest_.release()}; }

  bool on_object_begin(ErrorCode&) { return open(true); }
  bool on_array_begin(ErrorCode&) { return open(false); }
  bool on_object_end(size_t size, ErrorCode&) { return close(true, size); }
  bool on_array_end(size_t size, ErrorCode&) { return close(false, size); }

  bool on_key_part(json::string_view part, size_t, ErrorCode&) { return keep(part); }
  bool on_string_part(json::string_view part, size_t, ErrorCode&) { return keep(part); }
  bool on_key(json::string_view last_part, size_t, ErrorCode&) { return add_string(last_part, true); }
  bool on_string(json::string_view last_part, size_t, ErrorCode&) { return add_string(last_part, false); }

  bool on_int64(int64_t number, json::string_view, ErrorCode&) {
    table_ ? table_->numbers.push_back(number) : rest_.push_int64(number);
    return true;
  }
  bool on_uint64(uint64_t number, json::string_view, ErrorCode&) { return add_double(number); }
  bool on_double(double number, json::string_view text, ErrorCode&) {
    return add_double(read_decimal(text, number));
  }
  bool on_bool(bool value, ErrorCode& error) {
    if (!table_) rest_.push_bool(value);
    return outside_table(error);
  }
  bool on_null(ErrorCode& error) {
    if (!table_) rest_.push_null();
    return outside_table(error);
  }

  static bool on_document_begin(ErrorCode&) { return true; }
  static bool on_document_end(ErrorCode&) { return true; }
  static bool on_number_part(json::string_view, ErrorCode&) { return true; }
  static bool on_comment_part(json::string_view, ErrorCode&) { return true; }
  static bool on_comment(json::string_view, ErrorCode&) { return true; }

 private:
  bool open(bool is_object) {
    if (table_) {
      table_->rows += ++depth_in_table_ == 1;
    } else if (const auto found = std::ranges::find(table_paths_, path_); found != table_paths_.end()) {
      table_ = &tables_[found - table_paths_.begin()];
      *table_ = {.is_object = is_object};
    } else {
      path_.emplace_back();
    }
    return true;
  }

  bool close(bool is_object, size_t size) {
    if (!table_) {
      path_.pop_back();
      is_object ? rest_.push_object(size) : rest_.push_array(size);
    } else if (depth_in_table_ > 0) {
      --depth_in_table_;
    } else {
      table_ = nullptr;
      rest_.push_null();
    }
    return true;
  }

  bool keep(std::string_view part) {
    earlier_parts_ += part;
    return true;
  }

  bool add_string(std::string_view last_part, bool is_key) {
    const std::string_view text = earlier_parts_.empty() ? last_part : earlier_parts_.append(last_part);
    if (table_) {
      table_->strings.push_back(text);
    } else if (is_key) {
      path_.back() = text;
      rest_.push_key(text);
    } else {
      rest_.push_string(text);
    }
    earlier_parts_.clear();
    return true;
  }

  bool add_double(double number) {
    table_ ? table_->numbers.push_back(number) : rest_.push_double(number);
    return true;
  }

  bool outside_table(ErrorCode& error) const {
    if (table_) error = json::error::syntax;
    return !table_;
  }

  const std::vector<JsonPath>& table_paths_;
  std::vector<JsonTable> tables_;
  json::value_stack rest_;
  JsonPath path_;
  JsonTable* table_ = nullptr;
  int depth_in_table_ = 0;
  std::string earlier_parts_;
};

}  // namespace

TabularJson read_tabular_json(const fs::path& path, const std::vector<JsonPath>& table_paths) {
  const MappedFile file(path);
  const std::string_view text = without_bom(file.bytes());
  json::parse_options options;
  options.max_depth = max_json_depth;
  json::basic_parser<Handler> parser(options, table_paths);
  ErrorCode error;
  const size_t parsed = parser.write_some(false, text.data(), text.size(), error);
  if (!error && parsed < text.size()) error = json::error::extra_data;
  if (error)
    throw InputError("{} is damaged at byte {}: {}", path.filename().string(), parsed, error.message());
  return parser.handler().release();
}

}  // namespace clary::text
