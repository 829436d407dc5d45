#include "serve/table_answers.h"

#include "models/scores.h"
#include "serve/vectors.h"

namespace clary::serve {

models::Encoded encode_records(const models::Model& model, const json::value& request,
                               std::string_view source, const data::Conventions& named) {
  const json::value* records = request.is_object() ? request.get_object().if_contains("records") : &request;
  if (records == nullptr || !records->is_array() || records->get_array().empty())
    throw InputError(R"({} must be {{"records": [...]}}, with at least one of an entity's rows)", source);
  // Each takes room in every column, however few of them it names.
  constexpr size_t most_records = 100'000;
  if (records->get_array().size() > most_records)
    throw InputError("{} has more than {} records; send only those that the window needs", source,
                     most_records);
  const data::Schema& schema = model.config.table->schema;
  const std::vector<std::string> names = schema.columns_without_labels();
  data::RawTable table(std::string(source), "record");
  for (const json::value& record : records->get_array()) {
    table.begin_row(source, table.rows() + 1);
    table.add_record(record, names);
  }
  const data::EventLog log = read_events(std::move(table), schema, named, true);
  return encode_window(model.config, log, window_at(schema, log.histories[0], log.histories[0].end - 1));
}

std::vector<data::Window> windows_by_file_row(const data::Schema& schema, const data::EventLog& log) {
  std::vector<data::Window> windows(log.file_rows.size());
  for (const data::History& history : log.histories) {
    for (int row = history.first; row < history.end; ++row)
      windows[log.file_rows[row]] = window_at(schema, history, row);
  }
  return windows;
}

std::string table_answer(const models::Config& config, std::span<const float> values) {
  if (config.task == models::Task::feature_extraction) {
    std::string text = R"({"embedding":)";
    append_json(text, values);
    return text + '}';
  }
  json::object by_label;
  if (config.regression) {
    for (size_t i = 0; i < values.size(); ++i) {
      const data::Scale& scale = config.table->schema.label_scales[i];
      const double value = scale.centre + scale.spread * values[i];
      // A float's digits are all that mean anything, unless the labels lie close together far from zero.
      by_label[config.labels[i].name] =
          std::abs(scale.centre) < 100 * scale.spread ? json_number(static_cast<float>(value)) : value;
    }
    return to_json(
        json::object{{"prediction", values.size() == 1 ? by_label.begin()->value() : json::value(by_label)}});
  }
  const std::vector<float> scores = models::scores_of(values);
  for (size_t i = 0; i < scores.size(); ++i) by_label[config.labels[i].name] = json_number(scores[i]);
  const int best = models::index_of_highest(scores);
  return to_json(json::object{{"predicted_label", parse_json(config.labels[best].json, "a label")},
                              {"probability", json_number(scores[best])},
                              {"probabilities", by_label}});
}

}  // namespace clary::serve
