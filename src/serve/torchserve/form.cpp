#include "serve/torchserve/form.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <re2/re2.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/json.h"
#include "base/unicode.h"
#include "net/url.h"

namespace clary::serve::torchserve {
namespace {

constexpr std::string_view multipart = "multipart/form-data";
constexpr std::string_view url_encoded = "application/x-www-form-urlencoded";

std::string media_type(std::string_view header) {
  return boost::to_lower_copy(boost::trim_copy(std::string(header.substr(0, header.find(';')))));
}

// The first group of a match that is quoted, or else the second.
std::string find_value(std::string_view text, const RE2& pattern) {
  std::string quoted;
  std::string bare;
  RE2::PartialMatch(std::string(text), pattern, &quoted, &bare);
  return quoted + bare;
}

// In linear time, whatever the text.
size_t find(std::string_view text, std::string_view wanted) {
  const void* found = memmem(std::to_address(text.begin()), text.size(), &wanted.front(), wanted.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - &text.front();
}

Field read_part(std::string_view part) {
  static const RE2 name(R"re((?i)\ncontent-disposition:[^\r]*?; *name=(?:"([^"]*)"|([^;\s]+)))re",
                        RE2::Latin1);
  static const RE2 type(R"re((?i)\ncontent-type:()([^\r]*))re", RE2::Latin1);
  const size_t blank_line = find(part, "\r\n\r\n");
  if (blank_line == std::string_view::npos) throw InputError("a part of the form has no headers");
  const std::string_view head = part.substr(0, blank_line);
  return {find_value(head, name), media_type(find_value(head, type)),
          std::string(part.substr(blank_line + 4))};
}

std::vector<Field> read_multipart(std::string_view header, std::string_view body) {
  static const RE2 boundary_pattern(R"re((?i); *boundary=(?:"([^"]+)"|([^;\s]+)))re", RE2::Latin1);
  const std::string boundary = find_value(header, boundary_pattern);
  if (boundary.empty()) throw InputError("the form's Content-Type names no boundary");
  const std::string delimiter = "\r\n--" + boundary;
  const auto take_part = [&](std::string_view end) {
    const size_t size = find(body, end);
    if (size == std::string_view::npos) throw InputError("the form ends without its last boundary");
    const std::string_view part = body.substr(0, size);
    body.remove_prefix(size + end.size());
    return part;
  };
  take_part(std::string_view(delimiter).substr(2));
  std::vector<Field> fields;
  while (!body.starts_with("--")) {
    if (fields.size() == max_fields) throw InputError("the form has more than {} fields", max_fields);
    fields.push_back(read_part(take_part(delimiter)));
  }
  return fields;
}

// curl calls whatever -d sends a form, JSON and sentences too.
bool is_url_encoded(const std::string& body) {
  static const RE2 form(R"([\w.%\[\]-]+=[^&]*(?:&[\w.%\[\]-]+=[^&]*)*)", RE2::Latin1);
  return std::cmp_less(std::ranges::count(body, '&'), max_fields) && RE2::FullMatch(body, form);
}

std::string guessed_type(const std::string& body) {
  static const RE2 json_start(R"re(^\s*[{\[]\s*["{])re", RE2::Latin1);
  return RE2::PartialMatch(body, json_start) ? "application/json" : "text/plain";
}

void set_content_type(net::Request& request, const std::string& type) {
  std::erase_if(request.headers,
                [](const auto& header) { return boost::iequals(header.first, "Content-Type"); });
  if (!type.empty()) request.headers.emplace_back("Content-Type", type);
}

}  // namespace

std::vector<Field> fields_of(const net::Request& request) {
  const std::string_view header = request.header("Content-Type");
  const std::string type = media_type(header);
  if (type == multipart) return read_multipart(header, request.body);
  if (type != url_encoded) return {{"body", type, request.body}};
  if (!is_url_encoded(request.body)) return {{"body", "", request.body}};
  std::vector<Field> fields;
  for (auto& [name, value] : net::parse_parameters(request.body))
    fields.push_back({name, "", std::move(value)});
  return fields;
}

std::string flatten_form(net::Request& request) {
  const std::vector<Field> fields = fields_of(request);
  json::array index;
  request.body.clear();
  for (const Field& field : fields) {
    index.push_back(
        json::array{to_valid_utf8(field.name), to_valid_utf8(field.content_type), field.value.size()});
    request.body += field.value;
  }
  return to_json(index);
}

void unwrap_form(net::Request& request, bool guess_type) {
  std::string type = media_type(request.header("Content-Type"));
  if (type == multipart || type == url_encoded) {
    std::vector<Field> fields = fields_of(request);
    const auto data = std::ranges::find_if(
        fields, [](const Field& field) { return field.name == "data" || field.name == "body"; });
    if (data == fields.end() && type == multipart) throw InputError(R"(the form has no field named "data")");
    if (data != fields.end()) request.body = std::move(data->value);
    type = data != fields.end() ? data->content_type : "";
    set_content_type(request, type);
  }
  if (guess_type && (type.empty() || type == "application/octet-stream"))
    set_content_type(request, guessed_type(request.body));
}

}  // namespace clary::serve::torchserve
