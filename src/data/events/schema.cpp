#include "data/events/schema.h"

#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

namespace clary::data {
namespace {

constexpr std::array<std::string_view, 7> kind_names{"number", "category", "hour",  "weekday",
                                                     "month",  "gap",      "offset"};

json::value optional_to_json(std::optional<bool> value) {
  return value ? json::value(*value) : json::value();
}

json::value scale_to_json(const Scale& scale) {
  return json::object{{"centre", scale.centre}, {"spread", scale.spread}};
}

template <class T>
T member(const json::value& stored, std::string_view key) {
  return json::value_to<T>(stored.at(key));
}

Scale scale_from_json(const json::value& stored) {
  const Scale scale{member<double>(stored, "centre"), member<double>(stored, "spread")};
  if (scale.spread <= 0) throw InputError("a spread is not above 0");
  return scale;
}

Field field_from_json(const json::value& stored) {
  const auto* kind = std::ranges::find(kind_names, member<std::string>(stored, "kind"));
  if (kind == kind_names.end()) throw InputError("a field is of an unknown kind");
  Field field{.column = member<std::string>(stored, "column"),
              .kind = static_cast<Field::Kind>(kind - kind_names.begin()),
              .words = member<std::vector<std::string>>(stored, "words"),
              .edges = member<std::vector<float>>(stored, "edges"),
              .scale = scale_from_json(stored.at("scale")),
              .is_withheld = member<bool>(stored, "withheld")};
  if (!std::ranges::is_sorted(field.words) || !std::ranges::is_sorted(field.edges))
    throw InputError("a field's words or edges are out of order");
  return field;
}

}  // namespace

std::string Field::name() const {
  if (kind == Kind::number || kind == Kind::category) return column;
  return fmt::format("{} ({})", column, kind_names.at(static_cast<size_t>(kind)));
}

int Field::class_of(float cell) const {
  if (!std::isfinite(cell)) return std::isnan(cell) ? missing_class : unknown_class;
  if (kind == Kind::category) return 2 + static_cast<int>(cell);
  return 2 + static_cast<int>(std::ranges::count_if(edges, [cell](float edge) { return edge <= cell; }));
}

float Field::value_of(float cell) const {
  if (kind == Kind::category || !std::isfinite(cell)) return 0;
  // Straight near the centre and logarithmic far from it, so that an outlier cannot swamp its row.
  const auto standard = static_cast<float>(std::clamp((cell - scale.centre) / scale.spread, -200.0, 200.0));
  return std::copysign(std::log(std::abs(standard) + std::sqrt(standard * standard + 1)), standard);
}

float Field::cell_with(float value) const {
  const float growth = std::exp(value);
  return static_cast<float>(scale.centre + scale.spread * (growth - 1 / growth) / 2);
}

std::string Schema::time_column() const { return fmt::format("{}", fmt::join(time_parts, "+")); }

std::vector<std::string> Schema::columns_without_labels() const {
  std::vector<std::string> names = columns;
  std::erase_if(names, [&](const std::string& name) { return std::ranges::count(labels, name) > 0; });
  return names;
}

int Schema::tokens() const {
  int count = 0;
  for (const Field& field : fields) count += field.tokens();
  return count;
}

json::object schema_to_json(const Schema& schema) {
  json::array fields;
  for (const Field& field : schema.fields) {
    fields.emplace_back(json::object{{"column", field.column},
                                     {"kind", kind_names.at(static_cast<size_t>(field.kind))},
                                     {"words", json::value_from(field.words)},
                                     {"edges", json::value_from(field.edges)},
                                     {"scale", scale_to_json(field.scale)},
                                     {"withheld", field.is_withheld}});
  }
  json::array label_scales;
  for (const Scale& scale : schema.label_scales) label_scales.push_back(scale_to_json(scale));
  return {{"columns", json::value_from(schema.columns)},
          {"entity", schema.entity},
          {"time", json::value_from(schema.time_parts)},
          {"time_is_counter", schema.time_is_counter},
          {"labels", json::value_from(schema.labels)},
          {"label_scales", label_scales},
          {"month_first", optional_to_json(schema.conventions.month_first)},
          {"decimal_comma", optional_to_json(schema.conventions.decimal_comma)},
          {"window", schema.window},
          {"first_rows", schema.first_rows},
          {"label_is_final", schema.label_is_final},
          {"fields", fields}};
}

Schema schema_from_json(const json::value& stored) {
  using Names = std::vector<std::string>;
  try {
    Schema schema{.columns = member<Names>(stored, "columns"),
                  .entity = member<std::string>(stored, "entity"),
                  .time_parts = member<Names>(stored, "time"),
                  .time_is_counter = member<bool>(stored, "time_is_counter"),
                  .labels = member<Names>(stored, "labels"),
                  .conventions = {json_member<bool>(stored.as_object(), "month_first"),
                                  json_member<bool>(stored.as_object(), "decimal_comma")},
                  .window = member<int>(stored, "window"),
                  .first_rows = member<int>(stored, "first_rows"),
                  .label_is_final = member<bool>(stored, "label_is_final")};
    for (const json::value& scale : stored.at("label_scales").as_array())
      schema.label_scales.push_back(scale_from_json(scale));
    for (const json::value& field : stored.at("fields").as_array())
      schema.fields.push_back(field_from_json(field));
    if (schema.fields.empty() || schema.fields.size() > max_fields || schema.window < 1 ||
        schema.window > max_window || schema.first_rows < 0)
      throw InputError("a size is out of range");
    return schema;
  } catch (const std::exception& error) {
    throw InputError("the table's schema is damaged: {}", error.what());
  }
}

}  // namespace clary::data
