#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <csignal>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "train/fine_tune.h"
#include "train/table_data.h"

namespace clary::cli {
namespace {

std::atomic<bool> stop_requested;
std::atomic<int> stop_signal;

void request_stop(int signal) {
  stop_signal = signal;
  stop_requested = true;
}

// A second signal ends the process at once.
void stop_gently_on_signals() {
  struct sigaction action{};
  action.sa_handler = request_stop;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

json::object figures_of(size_t examples, const train::Evaluation& result) {
  json::object figures{{"examples", examples},          {"accuracy", result.accuracy}, {"f1", result.f1},
                       {"precision", result.precision}, {"recall", result.recall},     {"loss", result.loss}};
  if (result.auc) figures["auc"] = *result.auc;
  return figures;
}

json::object evaluate_texts(const models::Model& model, const EvaluateOptions& options) {
  data::ReadOptions reading = options.reading;
  reading.annotation = train::annotation_for(model.config.task.value());
  reading.preferred_columns = model.config.columns;
  train::Dataset dataset = train::make_dataset(model, data::read_corpus(options.file, reading),
                                               options.file.string(), options.labels);
  return figures_of(dataset.examples.size(), train::evaluate(model, dataset));
}

json::object evaluate_table(const models::Model& model, const EvaluateOptions& options) {
  if (!options.reading.columns.label.empty() || !options.reading.columns.text.empty())
    throw InputError("a table model remembers its columns; leave out --label-column and --text-column");
  const train::TableData data = train::read_table_data(model.config, options.file, options.reading.encoding,
                                                       options.conventions, options.labels);
  if (!model.config.regression)
    return figures_of(data.windows.size(), train::evaluate(model.kernels, answers_of(model, data)));
  const train::RegressionErrors errors = regression_errors(model, data);
  json::object figures{
      {"examples", data.windows.size()}, {"rmse", errors.rmse}, {"mae", errors.mae}, {"loss", errors.loss}};
  for (size_t i = 0; errors.rmse_by_label.size() > 1 && i < errors.rmse_by_label.size(); ++i) {
    if (!std::isnan(errors.rmse_by_label[i]))
      figures["rmse:" + model.config.labels[i].name] = errors.rmse_by_label[i];
  }
  return figures;
}

}  // namespace

int train(const train::Options& options) {
  const auto start_listening = []() -> const std::atomic<bool>& {
    stop_gently_on_signals();
    return stop_requested;
  };
  if (train::fine_tune(options, start_listening)) return 0;
  log::info("stopped at a checkpoint; the same command resumes from it");
  return 128 + stop_signal;
}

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
    print_line(fmt::format("{:<10} {}", name,
                           value.is_double() ? fmt::format("{:.4f}", value.get_double()) : to_json(value)));
  }
}

void compile(const compile::Options& options, bool as_json) {
  const compile::Report report = compile::compile_model(options);
  const compile::Agreement& agreement = report.agreement;
  if (as_json) {
    json::object figures{{"agreement", agreement.share()},
                         {"unit", agreement.unit},
                         {"compared", agreement.compared},
                         {"near_ties", agreement.near_ties},
                         {"wide_layers", json::array(report.wide_layers.begin(), report.wide_layers.end())},
                         {"fp32_bytes", report.fp32_bytes},
                         {"compiled_bytes", report.compiled_bytes},
                         {"speed_up", report.speed_up}};
    if (agreement.cosines) {
      figures["mean_cosine"] = agreement.cosines->mean;
      figures["lowest_cosine"] = agreement.cosines->lowest;
    }
    return print_line(to_json(figures));
  }
  const auto megabytes = [](size_t bytes) { return static_cast<double>(bytes) / 1e6; };
  print_line(fmt::format(
      "agreement  {:.2f}% of {} {} match fp32, in {} inputs kept for the check ({} near-ties left out)",
      100 * agreement.share(), agreement.compared, agreement.unit, report.checked_texts,
      agreement.near_ties));
  if (agreement.cosines) {
    print_line(fmt::format("cosine     {:.5f} on average, and {:.5f} at the lowest", agreement.cosines->mean,
                           agreement.cosines->lowest));
  }
  print_line(
      fmt::format("layers     {} of {} in int8", report.layers - report.wide_layers.size(), report.layers));
  print_line(fmt::format("size       {:.1f} MB, from {:.1f} MB in fp32", megabytes(report.compiled_bytes),
                         megabytes(report.fp32_bytes)));
  print_line(fmt::format("speed-up   {:.1f}x over fp32 on this machine", report.speed_up));
  print_line(fmt::format("saved to   {}", options.output.string()));
}

}  // namespace clary::cli
