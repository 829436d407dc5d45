#pragma once

#include <atomic>
#include <functional>

#include "models/output_folder.h"
#include "train/course.h"

namespace clary::train {

// Called once there will be work worth saving.
using StopFlag = std::function<const std::atomic<bool>&()>;

// A training command's folders, held against other commands from before its data is prepared.
class Run {
 public:
  // `source_folder` is the starting model's, if there is one.
  Run(const Options& options, const fs::path& source_folder);

  // Trains or resumes, and saves the model. False if the flag was raised first; the same options then resume.
  bool complete(
      models::Model& model, Course& course, const StopFlag& stop_flag,
      const std::function<void()>& before_saving = [] {});

 private:
  const Options& options_;
  models::OutputFolder output_;
  fs::path checkpoint_parent_;
  std::optional<HeldFolder> held_for_checkpoints_;
};

// An InputError for a compiled model.
models::Config trainable_config(const models::ModelSource& source);

// An InputError unless the labels are classes: at least two, and not nearly one for each row.
void require_classes(const std::vector<data::Label>& labels, size_t rows, std::string_view column,
                     const fs::path& file);

std::string describe_labels(const std::vector<data::Label>& labels);

}  // namespace clary::train
