#include "text/fields.h"

namespace clary::text {
namespace {

void flatten(const json::object& step, std::string_view list_key, std::vector<json::object>& steps) {
  if (required<std::string>(step, "type") != "Sequence") {
    steps.push_back(step);
    return;
  }
  for (const json::value& item : array_member(step, list_key))
    flatten(as_object(item, list_key), list_key, steps);
}

}  // namespace

bool flag(const json::object& object, std::string_view key, bool otherwise) {
  return json_member<bool>(object, key).value_or(otherwise);
}

const json::value* find_member(const json::object& object, std::string_view key) {
  const json::value* member = object.if_contains(key);
  return member && !member->is_null() ? member : nullptr;
}

const json::object& as_object(const json::value& value, std::string_view name) {
  if (!value.is_object()) throw InputError("expected an object in \"{}\"", name);
  return value.get_object();
}

const json::object& object_member(const json::object& object, std::string_view key) {
  const json::value* member = find_member(object, key);
  if (!member) throw InputError("\"{}\" is missing", key);
  return as_object(*member, key);
}

const json::array& array_member(const json::object& object, std::string_view key) {
  const json::value* member = find_member(object, key);
  if (!member || !member->is_array()) throw InputError("expected a list in \"{}\"", key);
  return member->get_array();
}

std::vector<json::object> stage_steps(const json::object& pipeline, std::string_view stage,
                                      std::string_view list_key) {
  std::vector<json::object> steps;
  if (find_member(pipeline, stage)) flatten(object_member(pipeline, stage), list_key, steps);
  return steps;
}

}  // namespace clary::text
