#include "serve/formats.h"

#include <algorithm>
#include <array>

#include "base/csv_cell.h"
#include "base/unicode.h"
#include "serve/codec.h"

namespace clary::serve {
namespace {

// An answer's strings and numbers in order, each followed by a comma.
void append_cells(const json::value& answer, std::string& row) {
  if (answer.is_object()) {
    for (const auto& member : answer.get_object()) append_cells(member.value(), row);
  } else if (answer.is_array()) {
    for (const json::value& item : answer.get_array()) append_cells(item, row);
  } else {
    row += (answer.is_string() ? csv_cell(answer.get_string()) : to_json(answer)) + ',';
  }
}

}  // namespace

std::string media_type(std::string_view header) {
  require_utf8(header, "a media type");
  return fold_case(trim(header.substr(0, header.find(';'))));
}

bool is_json_lines(std::string_view type) {
  constexpr std::array<std::string_view, 4> names{"application/jsonlines", "application/jsonl",
                                                  "application/x-jsonlines", "application/x-ndjson"};
  return std::ranges::find(names, type) != names.end();
}

Format wanted_format(std::string_view accept, Format usual, bool has_rows) {
  for (std::string_view rest = accept;; rest.remove_prefix(rest.find(',') + 1)) {
    const std::string type = media_type(rest.substr(0, rest.find(',')));
    if (type.empty() || type == "*/*" || type == "application/*") return usual;
    if (type == "application/json") return Format::json;
    if (is_json_lines(type)) return Format::json_lines;
    if (type == "text/csv" && has_rows) return Format::csv;
    if (rest.find(',') == std::string_view::npos) {
      throw RequestError(
          406, fmt::format("cannot answer in {}; accept application/json or application/jsonlines", accept));
    }
  }
}

bool is_json(std::string_view type) {
  // The last two are what curl and the SageMaker SDK send when they are told nothing.
  return type.empty() || type == "application/json" || type == "application/x-www-form-urlencoded" ||
         type == "application/octet-stream";
}

std::string_view text_of_body(const net::Request& request) {
  require_utf8(request.body, body_name);
  const std::string_view body = without_bom(request.body);
  if (trim(body).empty()) throw InputError("{} is empty", body_name);
  return body;
}

void for_each_json_line(std::string_view body, const std::function<void(const json::value&, int)>& visit) {
  for (int number = 1; !body.empty(); ++number) {
    const std::string_view line = body.substr(0, body.find('\n'));
    body.remove_prefix(std::min(line.size() + 1, body.size()));
    if (!trim(line).empty()) visit(parse_json(line, fmt::format("line {} of {}", number, body_name)), number);
  }
}

net::Response respond_with(size_t count, const std::function<std::string(size_t)>& answer, Format format,
                           bool is_bare) {
  const bool in_list = format == Format::json && !is_bare;
  std::string body = in_list ? "[" : "";
  for (size_t i = 0; i < count; ++i) {
    if (in_list && i > 0) body += ',';
    if (format == Format::csv) {
      append_cells(parse_json(answer(i), "an answer"), body);
      body.back() = '\n';
    } else {
      body.append(answer(i)).append(format == Format::json_lines ? "\n" : "");
    }
  }
  if (in_list) body += ']';
  return {200,
          format == Format::json  ? "application/json"
          : format == Format::csv ? "text/csv"
                                  : "application/jsonlines",
          std::move(body)};
}

}  // namespace clary::serve
