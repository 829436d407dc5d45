#include <unistd.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "serve/table_answers.h"
#include "serve/vectors.h"
#include "train/table_data.h"

namespace clary::cli {

void predict_on_table(const models::Model& model, const PredictOptions& options) {
  const TextInputs& inputs = options.inputs;
  if (options.query || options.with_input || !options.parameters.empty() ||
      !inputs.reading.columns.text.empty())
    throw InputError("a table model takes none of the options for text");
  const auto answer_for = [&](std::span<const float> values) {
    if (!options.logits) return serve::table_answer(model.config, values);
    std::string text;
    serve::append_json(text, values);
    return text;
  };
  const auto answer_request = [&](std::string_view text, const std::string& name) {
    std::vector input{serve::encode_records(model, parse_json(text, name), name, options.conventions)};
    model.score_all(input);
    print_line(answer_for(model.logits(input[0])));
  };
  for (size_t i = 0; i < std::min(inputs.texts.size(), options.limit); ++i)
    answer_request(inputs.texts[i], fmt::format("input {}", i + 1));
  if (!inputs.texts.empty()) return;
  if (inputs.file.empty() && isatty(STDIN_FILENO))
    throw InputError(R"(give {{"records": [...]}}, or a file with --input)");

  const data::Schema& schema = model.config.table->schema;
  data::RawTable table =
      read_raw_table(inputs.file.empty() ? "-" : inputs.file, hints_for(schema, inputs.reading.encoding));
  if (table.columns.size() == 1 && table.columns[0].name == "records" && table.is_sparse) {
    table.for_each(table.columns[0], [&](int row, std::string_view records) {
      if (std::cmp_less(row, options.limit)) answer_request(records, table.place(row));
    });
    return;
  }
  train::TableData data{
      std::make_shared<const data::EventLog>(read_events(std::move(table), schema, options.conventions))};
  if (options.per_entity) {
    for (const data::History& history : data.log->histories)
      data.windows.push_back(window_at(schema, history, history.end - 1));
  } else {
    data.windows = serve::windows_by_file_row(schema, *data.log);
  }
  data.windows.resize(std::min(data.windows.size(), options.limit));
  data::Cells::Cursor entities(data.log->entities);
  score_windows(model, data, "predicting", [&](size_t /*index*/, std::span<const float> values) {
    const std::string answer = answer_for(values);
    print_line(options.per_entity ? fmt::format(R"({{"entity":{},"answer":{}}})",
                                                to_json(json::string(entities.next())), answer)
                                  : answer);
  });
}

}  // namespace clary::cli
