#pragma once

#include <boost/json/value.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace clary {

namespace json = boost::json;

inline constexpr int max_json_depth = 64;

// Throws an InputError that starts with `source` and gives the byte position and the cause.
json::value parse_json(std::string_view text, std::string_view source);

// The file must hold one JSON object.
json::object read_json_object(const fs::path& path);

// Compact, with numbers in their shortest exact decimal form; NaN and infinity become null.
std::string to_json(const json::value& value);
std::string to_indented_json(const json::value& value);

// The double that prints as the float's own shortest decimal form: 0.1F is 0.1, not 0.100000001.
double json_number(float value);

// A member that is absent or null is std::nullopt; one of another type is an InputError that names
// the key. T is bool, int64_t, double or std::string.
template <class T>
std::optional<T> json_member(const json::object& object, std::string_view key);

}  // namespace clary
