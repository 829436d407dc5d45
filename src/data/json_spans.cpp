#include "data/json_spans.h"

#include <algorithm>
#include <initializer_list>

#include "base/unicode.h"

namespace clary::data {
namespace {

struct SpanParts {
  const json::value* start = nullptr;
  const json::value* end = nullptr;
  const json::value* type = nullptr;
  const json::value* text = nullptr;
};

const json::value* first_member(const json::object& object, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const json::value* value = object.if_contains(key)) return value;
  }
  return nullptr;
}

SpanParts parts_of(const json::value& entity) {
  if (const json::array* triple = entity.if_array(); triple && triple->size() == 3) {
    return {&triple->at(0), &triple->at(1), &triple->at(2)};
  }
  const json::object* object = entity.if_object();
  if (object == nullptr) return {};
  SpanParts parts{first_member(*object, {"start", "start_offset"}),
                  first_member(*object, {"end", "end_offset"}),
                  first_member(*object, {"label", "type", "entity_group"}),
                  first_member(*object, {"text", "name", "word"})};
  if (const json::value* span = object->if_contains("span"); span && span->is_array()) {
    parts.start = span->get_array().if_contains(0);
    parts.end = span->get_array().if_contains(1);
  }
  return parts;
}

std::optional<int> offset_of(const json::value* value) {
  if (value == nullptr) return std::nullopt;
  boost::system::error_code error;
  const int offset = value->to_number<int>(error);
  return error ? std::nullopt : std::optional(offset);
}

Span read_span(const json::value& entity, const CodePointIndex& text, Place place) {
  const SpanParts parts = parts_of(entity);
  const std::optional<int> start = offset_of(parts.start);
  const std::optional<int> end = offset_of(parts.end);
  const std::string_view type = parts.type && parts.type->is_string() ? trim(parts.type->get_string()) : "";
  if (!start || !end || type.empty()) {
    place.fail(
        R"(an entity needs whole offsets and a type name, as in {{"start": 0, "end": 4, "label": "PER"}} )"
        R"(or [0, 4, "PER"], but found {})",
        excerpt(to_json(entity)));
  }
  if (*start < 0 || *end <= *start || *end > text.size()) {
    place.fail("the entity [{}, {}) is empty or outside the text, which has {} characters", *start, *end,
               text.size());
  }
  const std::string_view slice = text.slice(*start, *end);
  if (parts.text && parts.text->is_string() && parts.text->get_string() != slice) {
    place.fail("the entity is given as {}, but the text has {} at [{}, {}); offsets count code points from 0",
               excerpt(parts.text->get_string()), excerpt(slice), *start, *end);
  }
  return {*start, *end, std::string(type)};
}

}  // namespace

std::vector<Span> read_spans(const json::array& entities, std::string_view text, Place place) {
  const CodePointIndex index(text);
  std::vector<Span> spans;
  for (const json::value& entity : entities) spans.push_back(read_span(entity, index, place));
  std::ranges::sort(spans);
  const auto overlap = std::ranges::adjacent_find(
      spans, [](const Span& left, const Span& right) { return right.start < left.end; });
  if (overlap != spans.end()) {
    place.fail("the entities [{}, {}) and [{}, {}) overlap; keep one of them", overlap[0].start,
               overlap[0].end, overlap[1].start, overlap[1].end);
  }
  return spans;
}

}  // namespace clary::data
