#include "train/fine_tune.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "train/starting_model.h"
#include "train/table_training.h"
#include "train/text_course.h"

namespace clary::train {
namespace {

data::Corpus validation_corpus(const Options& options, data::Corpus& training) {
  if (options.validation_file.empty()) {
    constexpr double most_held_out = 2000;
    const double usual = std::min(0.1, most_held_out / static_cast<double>(training.examples.size()));
    const double fraction = options.validation_fraction.value_or(usual);
    data::Corpus held_out = hold_out(training, fraction, options.recipe.seed);
    if (fraction > 0 && held_out.examples.empty())
      log::warning("too few different examples to validate on; the last weights are kept");
    return held_out;
  }
  data::ReadOptions reading = options.reading;
  reading.annotation = training.annotation;
  reading.preferred_columns = training.columns;
  return data::read_corpus(options.validation_file, reading);
}

bool train_on_text(const Options& options, const std::function<const models::ModelSource&()>& open_source,
                   const StopFlag& stop_flag) {
  data::ReadOptions reading = options.reading;
  if (options.task) reading.annotation = annotation_for(*options.task);
  data::Corpus corpus = data::read_corpus(options.train_file, reading);
  const auto task = corpus.annotation == data::Annotation::labels ? models::Task::text_classification
                                                                  : models::Task::token_classification;
  std::vector<data::Label> labels = labels_for(corpus);
  if (task == models::Task::text_classification) {
    require_classes(labels, corpus.examples.size(), corpus.columns.label, options.train_file);
  } else if (labels.size() < 2) {
    throw InputError("{} has no entities; training needs at least two labels", options.train_file.string());
  }
  data::Corpus held_out = validation_corpus(options, corpus);

  const models::ModelSource& source = open_source();
  const models::Config stored = trainable_config(source);
  Run run(options, source.folder());
  const auto model = starting_model(source, stored, task, std::move(labels), options.recipe.seed);
  model->set_precision(options.precision);
  model->config.max_length =
      options.max_length > 0 ? options.max_length : std::min(512, stored.longest_possible());
  model->config.columns = corpus.columns;
  model->config.takes_pairs = corpus.examples.at(0).pair.has_value();
  model->config.entities_are_words = !corpus.examples[0].words.empty();

  Dataset training = make_dataset(*model, std::move(corpus), options.train_file.string());
  const fs::path& validation_source =
      options.validation_file.empty() ? options.train_file : options.validation_file;
  Dataset validation =
      make_dataset(*model, std::move(held_out), validation_source.string(), options.validation_labels);
  log::info("{} with {}: {} examples to train on, {} to validate on", task_name(task),
            describe_labels(model->config.labels), training.inputs.size(), validation.inputs.size());

  const UsedVocabulary vocabulary(*model, {&training, &validation});
  return run.complete(*model, *make_text_course(*model, training, validation), stop_flag,
                      [&] { vocabulary.restore(); });
}

}  // namespace

bool fine_tune(const Options& options, const StopFlag& stop_flag) {
  const bool asks_for_table = options.table.is_given || models::is_table_task(options.task);
  if (options.model.empty() && !asks_for_table)
    throw InputError("--model is required; for a new table model, pass --model {}", models::new_table_model);
  if (options.model.empty() ||
      (options.model == models::new_table_model && !fs::exists(fs::path(options.model) / "config.json")))
    return train_on_table(options, nullptr, stop_flag);
  std::optional<models::ModelSource> source;
  const auto open_source = [&]() -> const models::ModelSource& {
    return source ? *source : source.emplace(options.model);
  };
  // A hub model is fetched only once the file has proved readable.
  if (asks_for_table || fs::exists(options.model)) {
    if (read_config(open_source()).table) return train_on_table(options, &open_source(), stop_flag);
    if (asks_for_table)
      throw InputError("{} is a model of text; for a table, pass --model {} or a table model", options.model,
                       models::new_table_model);
  }
  return train_on_text(options, open_source, stop_flag);
}

}  // namespace clary::train
