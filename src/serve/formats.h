#pragma once

#include <functional>

#include "base/json.h"
#include "net/http.h"

// The media types of /invocations.
namespace clary::serve {

enum class Format { json, json_lines, csv };

std::string media_type(std::string_view header);
bool is_json(std::string_view type);
bool is_json_lines(std::string_view type);

// The first of the types in Accept that can be given, or `usual` if any will do.
Format wanted_format(std::string_view accept, Format usual, bool has_rows);

// Valid UTF-8 and not empty.
std::string_view text_of_body(const net::Request& request);

// Calls visit(value, line number) for each line that is not blank.
void for_each_json_line(std::string_view body, const std::function<void(const json::value&, int)>& visit);

// answer(index) gives JSON text. In JSON, the answers are a list unless `is_bare`.
net::Response respond_with(size_t count, const std::function<std::string(size_t)>& answer, Format format,
                           bool is_bare);

}  // namespace clary::serve
