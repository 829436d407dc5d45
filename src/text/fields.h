#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"

// Reads the fields of tokenizer files. One that is absent or of another type is an InputError.
namespace clary::text {

template <class T>
T required(const json::object& object, std::string_view key) {
  std::optional<T> value = json_member<T>(object, key);
  if (!value) throw InputError("\"{}\" is missing", key);
  return *std::move(value);
}

bool flag(const json::object& object, std::string_view key, bool otherwise);

// Null when the member is absent or null.
const json::value* find_member(const json::object& object, std::string_view key);

const json::object& as_object(const json::value& value, std::string_view name);
const json::object& object_member(const json::object& object, std::string_view key);
const json::array& array_member(const json::object& object, std::string_view key);

// The steps of one stage of tokenizer.json ("normalizer", whose sequences list "normalizers"), with
// sequences flattened. None when the stage is absent.
std::vector<json::object> stage_steps(const json::object& pipeline, std::string_view stage,
                                      std::string_view list_key);

}  // namespace clary::text
