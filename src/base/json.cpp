#include "base/json.h"

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_stack.hpp>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <type_traits>

#include "base/error.h"
#include "base/unicode.h"

namespace clary {
namespace {

// Boost.JSON would print 0.5 as 5E-1, and cannot indent.
class Printer {
 public:
  explicit Printer(bool indented) : indented_(indented) {}

  void print(const json::value& value) {
    if (const json::object* object = value.if_object()) {
      print_items('{', *object, '}', [this](const json::key_value_pair& member) {
        text += json::serialize(member.key());
        text += indented_ ? ": " : ":";
        print(member.value());
      });
    } else if (const json::array* array = value.if_array()) {
      print_items('[', *array, ']', [this](const json::value& item) { print(item); });
    } else if (const double* number = value.if_double()) {
      const std::string digits = std::isfinite(*number) ? fmt::format("{}", *number) : "null";
      text += digits;
      // Python readers tell 1.0 from 1.
      if (digits.find_first_of(".en") == std::string::npos) text += ".0";
    } else if (const int64_t* integer = value.if_int64()) {
      text += fmt::format_int(*integer).c_str();
    } else {
      text += json::serialize(value);
    }
  }

  std::string text;

 private:
  template <class Items, class PrintItem>
  void print_items(char open, const Items& items, char close, const PrintItem& print_item) {
    text += open;
    ++depth_;
    for (const auto& item : items) {
      if (&item != &*items.begin()) text += ',';
      break_line();
      print_item(item);
    }
    --depth_;
    if (!items.empty()) break_line();
    text += close;
  }

  void break_line() {
    if (indented_) text.append("\n").append(2 * depth_, ' ');
  }

  bool indented_;
  size_t depth_ = 0;
};

// Builds the value as json::parser does, but rounds decimals correctly: before Boost 1.83 that one
// reads 0.3 as 0.30000000000000004.
struct ExactBuilder {
  using Text = json::string_view;
  using Code = boost::system::error_code;
  static constexpr size_t max_object_size = json::object::max_size();
  static constexpr size_t max_array_size = json::array::max_size();
  static constexpr size_t max_key_size = json::string::max_size();
  static constexpr size_t max_string_size = json::string::max_size();

  // clang-format off
  bool on_document_begin(Code&) { stack.reset(); return true; }
  bool on_document_end(Code&) { return true; }
  bool on_object_begin(Code&) { return true; }
  bool on_object_end(size_t size, Code&) { stack.push_object(size); return true; }
  bool on_array_begin(Code&) { return true; }
  bool on_array_end(size_t size, Code&) { stack.push_array(size); return true; }
  bool on_key_part(Text text, size_t, Code&) { stack.push_chars(text); return true; }
  bool on_key(Text text, size_t, Code&) { stack.push_key(text); return true; }
  bool on_string_part(Text text, size_t, Code&) { stack.push_chars(text); return true; }
  bool on_string(Text text, size_t, Code&) { stack.push_string(text); return true; }
  bool on_number_part(Text, Code&) { return true; }
  bool on_int64(int64_t number, Text, Code&) { stack.push_int64(number); return true; }
  bool on_uint64(uint64_t number, Text, Code&) { stack.push_uint64(number); return true; }
  bool on_bool(bool flag, Code&) { stack.push_bool(flag); return true; }
  bool on_null(Code&) { stack.push_null(); return true; }
  bool on_comment_part(Text, Code&) { return true; }
  bool on_comment(Text, Code&) { return true; }
  // clang-format on

  bool on_double(double number, Text digits, Code&) {
    std::from_chars(digits.begin(), digits.end(), number);
    stack.push_double(number);
    return true;
  }

  json::value_stack stack;
};

}  // namespace

json::value parse_json(std::string_view text, std::string_view source) {
  require_utf8(text, source);
  json::parse_options options;
  options.max_depth = max_json_depth;
  json::basic_parser<ExactBuilder> parser(options);
  boost::system::error_code error;
  const size_t position = parser.write_some(false, text.data(), text.size(), error);
  if (!error && position < text.size()) error = json::error::extra_data;
  if (error) throw InputError("{}: invalid JSON at byte {}: {}", source, position, error.message());
  return parser.handler().stack.release();
}

json::object read_json_object(const fs::path& path) {
  json::value value = parse_json(without_bom(read_file(path)), path.string());
  if (!value.is_object()) throw InputError("{}: expected a JSON object", path.string());
  return std::move(value.get_object());
}

std::string to_json(const json::value& value) {
  Printer printer(false);
  printer.print(value);
  return std::move(printer.text);
}

std::string to_indented_json(const json::value& value) {
  Printer printer(true);
  printer.print(value);
  return printer.text + "\n";
}

double json_number(float value) {
  std::array<char, 32> digits;
  double widened = 0;
  std::from_chars(digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr, widened);
  return widened;
}

template <class T>
std::optional<T> json_member(const json::object& object, std::string_view key) {
  const json::value* value = object.if_contains(key);
  if (value == nullptr || value->is_null()) return std::nullopt;
  if constexpr (std::is_same_v<T, std::string>) {
    if (value->is_string()) return std::string(value->get_string());
    throw InputError("\"{}\" must be a string", key);
  } else if constexpr (std::is_same_v<T, bool>) {
    if (value->is_bool()) return value->get_bool();
    throw InputError("\"{}\" must be true or false", key);
  } else {
    boost::system::error_code error;
    const T number = value->to_number<T>(error);
    if (error) throw InputError("\"{}\" must be a {}number", key, std::is_integral_v<T> ? "whole " : "");
    return number;
  }
}

template std::optional<bool> json_member(const json::object&, std::string_view);
template std::optional<int64_t> json_member(const json::object&, std::string_view);
template std::optional<double> json_member(const json::object&, std::string_view);
template std::optional<std::string> json_member(const json::object&, std::string_view);

}  // namespace clary
