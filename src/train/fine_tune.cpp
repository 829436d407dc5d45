#include "train/fine_tune.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "models/output_folder.h"
#include "train/starting_model.h"
#include "train/trainer.h"

namespace clary::train {
namespace {

void require_learnable(const std::vector<data::Label>& labels, const data::Corpus& corpus,
                       const fs::path& file) {
  if (labels.size() < 2) {
    throw InputError("{} has {}; training needs at least two labels", file.string(),
                     corpus.annotation == data::Annotation::labels ? "only one label" : "no entities");
  }
  // An id or a measurement, taken for the label by mistake.
  if (corpus.annotation == data::Annotation::labels && labels.size() > 20 &&
      2 * labels.size() > corpus.examples.size()) {
    throw InputError(
        "{}: the column \"{}\" has {} different values in {} rows, too many for classes. Name the label with "
        "--label-column.",
        file.string(), corpus.columns.label, labels.size(), corpus.examples.size());
  }
}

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

std::string describe_labels(const std::vector<data::Label>& labels) {
  constexpr size_t most_shown = 20;
  std::vector<std::string_view> names;
  for (const data::Label& label : std::span(labels).first(std::min(labels.size(), most_shown)))
    names.emplace_back(label.name);
  return fmt::format("{} labels ({}{})", labels.size(), fmt::join(names, ", "),
                     labels.size() > most_shown ? ", ..." : "");
}

}  // namespace

bool fine_tune(const Options& options, const std::function<const std::atomic<bool>&()>& stop_flag) {
  data::ReadOptions reading = options.reading;
  if (options.task) reading.annotation = annotation_for(*options.task);
  data::Corpus corpus = data::read_corpus(options.train_file, reading);
  const auto task = corpus.annotation == data::Annotation::labels ? models::Task::text_classification
                                                                  : models::Task::token_classification;
  std::vector<data::Label> labels = labels_for(corpus);
  require_learnable(labels, corpus, options.train_file);
  data::Corpus held_out = validation_corpus(options, corpus);

  const models::ModelSource source(options.model);
  const models::Config stored = read_config(source);
  if (stored.compiled)
    throw InputError("{} is compiled to int8; train the model that it was compiled from", options.model);
  models::OutputFolder output(options.output, source);
  const fs::path& checkpoint_parent =
      options.checkpoint_parent.empty() ? options.output : options.checkpoint_parent;
  std::optional<HeldFolder> held_for_checkpoints;
  if (std::error_code ignored; !fs::equivalent(checkpoint_parent, options.output, ignored))
    held_for_checkpoints.emplace(checkpoint_parent);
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
  Trainer trainer(*model, training, validation, options);
  const std::string& run_id = model->config.training_id = trainer.run_id();
  const Checkpoints checkpoints(checkpoint_parent / models::checkpoint_folder_name, run_id);
  if (options.overwrite) {
    if (!checkpoints.is_own()) checkpoints.remove();
  } else if (const auto existing = output.existing_model();
             existing && existing->training_id == run_id && !existing->compiled) {
    log::info("{} already holds the result of this command", options.output.string());
    if (checkpoints.is_own()) checkpoints.remove();
    return true;
  } else {
    output.require_no_model();
  }
  if (!trainer.run(checkpoints, stop_flag())) return false;
  vocabulary.restore();
  output.publish(*model);
  checkpoints.remove();
  log::info("saved the model to {}", options.output.string());
  return true;
}

}  // namespace clary::train
