#include "train/run.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/log.h"
#include "train/trainer.h"

namespace clary::train {

Run::Run(const Options& options, const fs::path& source_folder)
    : options_(options),
      output_(options.output, source_folder),
      checkpoint_parent_(options.checkpoint_parent.empty() ? options.output : options.checkpoint_parent) {
  if (std::error_code ignored; !fs::equivalent(checkpoint_parent_, options.output, ignored))
    held_for_checkpoints_.emplace(checkpoint_parent_);
}

bool Run::complete(models::Model& model, Course& course, const StopFlag& stop_flag,
                   const std::function<void()>& before_saving) {
  Trainer trainer(model, course, options_);
  const std::string& run_id = model.config.training_id = trainer.run_id();
  const Checkpoints checkpoints(checkpoint_parent_ / models::checkpoint_folder_name, run_id);
  if (options_.overwrite) {
    if (!checkpoints.is_own()) checkpoints.remove();
  } else if (const auto existing = output_.existing_model();
             existing && existing->training_id == run_id && !existing->compiled) {
    log::info("{} already holds the result of this command", options_.output.string());
    if (checkpoints.is_own()) checkpoints.remove();
    return true;
  } else {
    output_.require_no_model();
  }
  if (!trainer.run(checkpoints, stop_flag())) return false;
  before_saving();
  output_.publish(model);
  checkpoints.remove();
  log::info("saved the model to {}", options_.output.string());
  return true;
}

models::Config trainable_config(const models::ModelSource& source) {
  models::Config config = read_config(source);
  if (config.compiled)
    throw InputError("{} is compiled to int8; train the model that it was compiled from", source.reference());
  return config;
}

void require_classes(const std::vector<data::Label>& labels, size_t rows, std::string_view column,
                     const fs::path& file) {
  if (labels.size() < 2)
    throw InputError("{} has {}; training needs at least two labels", file.string(),
                     labels.empty() ? "no label" : "only one label");
  // An id or a measurement, taken for the label by mistake.
  if (labels.size() > 20 && 2 * labels.size() > rows) {
    throw InputError(
        "{}: the column \"{}\" has {} different values in {} rows, too many for classes. Name the label with "
        "--label-column.",
        file.string(), column, labels.size(), rows);
  }
}

std::string describe_labels(const std::vector<data::Label>& labels) {
  constexpr size_t most_shown = 20;
  std::vector<std::string_view> names;
  for (const data::Label& label : std::span(labels).first(std::min(labels.size(), most_shown)))
    names.emplace_back(label.name);
  return fmt::format("{} labels ({}{})", labels.size(), fmt::join(names, ", "),
                     labels.size() > most_shown ? ", ..." : "");
}

}  // namespace clary::train
