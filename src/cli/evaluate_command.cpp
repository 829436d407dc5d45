#include <fmt/format.h>

#include <cmath>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "train/table_data.h"

namespace clary::cli {
namespace {

// A wider matrix fits no terminal, and grows with the square of the labels.
constexpr size_t most_labels_in_matrix = 30;

json::object scores_of(const train::Matches& matches) {
  return {{"precision", matches.precision()},
          {"recall", matches.recall()},
          {"f1", matches.f1()},
          {"support", static_cast<int64_t>(matches.expected)}};
}

void add_label_figures(const models::Config& config, const train::Evaluation& result, json::object& figures) {
  json::object labels;
  json::object confusion;
  for (const auto& [type, matches] : result.by_entity_type) labels[type] = scores_of(matches);
  for (const auto& [label, matches] : result.by_label) labels[config.labels[label].name] = scores_of(matches);
  for (const auto& [pair, count] : result.confusion)
    confusion.emplace(config.labels[pair.first].name, json::object())
        .first->value()
        .as_object()[config.labels[pair.second].name] = count;
  figures["labels"] = std::move(labels);
  if (!confusion.empty()) figures["confusion"] = std::move(confusion);
}

json::object figures_of(const models::Config& config, size_t examples, const train::Evaluation& result) {
  json::object figures{{"examples", examples},          {"accuracy", result.accuracy}, {"f1", result.f1},
                       {"precision", result.precision}, {"recall", result.recall},     {"loss", result.loss}};
  if (result.auc) figures["auc"] = *result.auc;
  add_label_figures(config, result, figures);
  return figures;
}

json::object evaluate_texts(const models::Model& model, const EvaluateOptions& options) {
  data::ReadOptions reading = options.reading;
  reading.annotation = train::annotation_for(model.config.task.value());
  reading.preferred_columns = model.config.columns;
  train::Dataset dataset = train::make_dataset(model, data::read_corpus(options.file, reading),
                                               options.file.string(), options.labels);
  return figures_of(model.config, dataset.examples.size(), train::evaluate(model, dataset));
}

json::object evaluate_table(const models::Model& model, const EvaluateOptions& options) {
  if (!options.reading.columns.label.empty() || !options.reading.columns.text.empty())
    throw InputError("a table model remembers its columns; leave out --label-column and --text-column");
  const train::TableData data = train::read_table_data(model.config, options.file, options.reading.encoding,
                                                       options.conventions, options.labels);
  if (!model.config.regression)
    return figures_of(model.config, data.windows.size(),
                      train::evaluate(model.kernels, answers_of(model, data)));
  const train::RegressionErrors errors = regression_errors(model, data);
  json::object figures{
      {"examples", data.windows.size()}, {"rmse", errors.rmse}, {"mae", errors.mae}, {"loss", errors.loss}};
  for (size_t i = 0; errors.rmse_by_label.size() > 1 && i < errors.rmse_by_label.size(); ++i) {
    if (!std::isnan(errors.rmse_by_label[i]))
      figures["rmse:" + model.config.labels[i].name] = errors.rmse_by_label[i];
  }
  return figures;
}

std::string figure_text(const json::value& value) {
  return value.is_double() ? fmt::format("{:.4f}", value.get_double()) : to_json(value);
}

void print_scores(const json::object& labels) {
  std::vector<std::vector<std::string>> rows{{"label", "precision", "recall", "f1", "support"}};
  for (const auto& [name, scores] : labels) {
    rows.push_back({printable(name)});
    for (const auto& score : scores.as_object()) rows.back().push_back(figure_text(score.value()));
  }
  print_line("");
  print_table(rows);
}

void print_confusion(const json::object& labels, const json::object& confusion) {
  std::vector<std::vector<std::string>> rows{{"true \\ predicted"}};
  for (const auto& label : labels) {
    rows[0].push_back(printable(label.key()));
    const json::value* counts = confusion.if_contains(label.key());
    if (counts == nullptr) continue;
    rows.push_back({printable(label.key())});
    for (const auto& predicted : labels)
      rows.back().push_back(
          std::to_string(json_member<int64_t>(counts->as_object(), predicted.key()).value_or(0)));
  }
  print_line("");
  print_table(rows);
}

}  // namespace

void evaluate(const EvaluateOptions& options) {
  const auto model = models::Model::load(models::ModelSource(options.model), options.precision);
  if (model->config.task == models::Task::feature_extraction ||
      model->config.task == models::Task::text_ranking) {
    throw InputError(
        "{} is a model for {}, which has no labels to evaluate. `clary predict` prints its answers, and "
        "`clary train` gives it a head for labels.",
        options.model, task_name(*model->config.task));
  }
  const json::object figures =
      model->config.table ? evaluate_table(*model, options) : evaluate_texts(*model, options);
  if (options.as_json) return print_line(to_json(figures));
  for (const auto& [name, value] : figures) {
    if (!value.is_object()) print_line(fmt::format("{:<10} {}", name, figure_text(value)));
  }
  if (!figures.contains("labels")) return;
  const json::object& labels = figures.at("labels").as_object();
  print_scores(labels);
  if (figures.contains("confusion") && labels.size() <= most_labels_in_matrix)
    print_confusion(labels, figures.at("confusion").as_object());
}

}  // namespace clary::cli
