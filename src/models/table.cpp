#include "models/table.h"

#include <algorithm>
#include <cmath>

#include "models/settings.h"

namespace clary::models {

Config new_table_config(data::Schema schema, const TableSizes& sizes) {
  const auto or_else = [](int given, int usual) { return given > 0 ? given : usual; };
  const auto usual_heads = [](int width) { return width % 64 == 0 ? width / 64 : 1; };
  const Table table{std::move(schema), or_else(sizes.field_size, 16), or_else(sizes.field_heads, 1)};
  const int hidden = or_else(sizes.hidden, 128);
  json::object settings{{"model_type", new_table_model},
                        {"vocab_size", table.schema.tokens()},
                        {"hidden_size", hidden},
                        {"num_hidden_layers", or_else(sizes.layers, 2)},
                        {"num_attention_heads", or_else(sizes.heads, usual_heads(hidden))},
                        {"intermediate_size", or_else(sizes.intermediate, 2 * hidden)},
                        {"max_position_embeddings", data::max_window},
                        {"layer_norm_eps", 1e-5},
                        {"hidden_dropout_prob", 0.1},
                        {"attention_probs_dropout_prob", 0.0},
                        {"classifier_dropout", 0.0}};
  write_table_settings(table, settings);
  return parse_config(settings);
}

void read_table_settings(const json::object& settings, Config& config) {
  Table table{data::schema_from_json(member_or_empty<json::object>(settings, "schema"))};
  table.field_size =
      size_setting(settings, "field_size", 1, max_width / static_cast<int>(table.schema.fields.size()));
  table.field_heads = size_setting(settings, "field_heads", 1, table.field_size);
  if (table.field_size % table.field_heads != 0)
    throw InputError(R"("field_size" is not a multiple of "field_heads")");
  const size_t targets = config.task == Task::table_regression ? config.labels.size() : 0;
  if (table.schema.tokens() != config.vocabulary_size || table.schema.window > config.positions ||
      table.schema.label_scales.size() != targets ||
      table.schema.labels.size() < std::max<size_t>(targets, config.labels.empty() ? 0 : 1))
    throw InputError("the table's schema does not fit the model's sizes");
  config.takes_pairs = false;
  config.table = std::make_shared<const Table>(std::move(table));
}

void write_table_settings(const Table& table, json::object& settings) {
  settings["field_size"] = table.field_size;
  settings["field_heads"] = table.field_heads;
  settings["schema"] = data::schema_to_json(table.schema);
}

Encoded encode_window(const Config& config, const data::EventLog& log, const data::Window& window,
                      std::span<const size_t> hidden) {
  const std::vector<data::Field>& fields = config.table->schema.fields;
  const int rows = window.end - window.first;
  Encoded input;
  Sequence& sequence =
      input.sequences.emplace_back(Sequence{.ids = std::vector<int>(rows * fields.size()),
                                            .fields = static_cast<int>(fields.size()),
                                            .values = std::vector<float>(rows * fields.size())});
  if (!config.has_sequence_head()) sequence.pooling = {Pooling::mean};
  int first_token = 0;
  for (size_t index = 0; index < fields.size(); ++index) {
    const data::Field& field = fields[index];
    const bool is_hidden = std::ranges::count(hidden, index) > 0;
    for (int age = 0; age < rows; ++age) {
      // Nothing from before the window gets in, since a request need not hold it.
      const bool looks_outside = field.kind == data::Field::Kind::gap && age == rows - 1;
      const float cell = looks_outside || is_hidden ? NAN : log.fields[index][window.end - 1 - age];
      sequence.ids[age * fields.size() + index] = first_token + field.class_of(cell);
      sequence.values[age * fields.size() + index] = field.value_of(cell);
    }
    first_token += field.tokens();
  }
  return input;
}

}  // namespace clary::models
