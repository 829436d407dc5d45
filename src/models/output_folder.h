#pragma once

#include <optional>

#include "models/model.h"

namespace clary::models {

// The folder that a command puts its model in, held against other commands. It may already exist,
// be a mount point or hold other files, so it is never replaced: config.json arrives last, and
// until then the folder is not a model.
class OutputFolder {
 public:
  // Fails now, not after the work, if the folder cannot be written or is that of the model being read.
  OutputFolder(fs::path path, const fs::path& source_folder);
  // Removes an unfinished model, and the folder if it was made for nothing.
  ~OutputFolder();
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;

  // The settings of the model that is there, if it is one that Clary can read.
  std::optional<Config> existing_model() const;

  // An InputError that names --overwrite, if publishing would replace any file.
  void require_no_model() const;

  // Writes the whole model aside before it touches an earlier one.
  void publish(const Model& model);

 private:
  fs::path path_;
  HeldFolder held_;
  fs::path staging_;
  bool interrupted_ = false;
};

}  // namespace clary::models
