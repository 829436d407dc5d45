#pragma once

#include "base/json.h"
#include "models/unsupported.h"

// Reads the fields of a model's JSON files.
namespace clary::models {

inline int size_setting(const json::object& settings, std::string_view key, int least, int most,
                        std::optional<int> usual = {}) {
  const std::optional<int64_t> value = json_member<int64_t>(settings, key);
  if (!value && !usual) throw InputError("\"{}\" is missing", key);
  if (value && (*value < least || *value > most))
    throw InputError("\"{}\" is {}, outside {} to {}", key, *value, least, most);
  return value ? static_cast<int>(*value) : *usual;
}

template <class Container>
const Container& member_or_empty(const json::object& settings, std::string_view key) {
  static const Container empty;
  const json::value* value = settings.if_contains(key);
  if (value == nullptr || value->is_null()) return empty;
  if constexpr (std::is_same_v<Container, json::object>) {
    if (value->is_object()) return value->get_object();
  } else {
    if (value->is_array()) return value->get_array();
  }
  throw InputError("\"{}\" has the wrong type", key);
}

// Puts `place` before the message of a fault in read(), and keeps its kind.
template <class Read>
auto naming(const std::string& place, const Read& read) {
  try {
    return read();
  } catch (const UnsupportedModel& error) {
    throw UnsupportedModel("{}: {}", place, error.what());
  } catch (const InputError& error) {
    throw InputError("{}: {}", place, error.what());
  }
}

// Far above any real model, and low enough that sizes and int8 sums stay within 32 bits.
inline constexpr int max_width = 1 << 15;

}  // namespace clary::models
