#pragma once

#include <mutex>

#include "platform/serving/model_files.h"

namespace clary::platform {

// A variant's own copy of its model's files, which its instances share. It outlasts a restart of the
// server and any change in storage. Thread-safe.
class StagedModel {
 public:
  explicit StagedModel(fs::path folder) : folder_(std::move(folder)) {}

  const fs::path& folder() const { return folder_; }
  fs::path files() const { return folder_ / "model"; }

  // Returns the files' size in GiB.
  double stage(Platform& platform, const ModelSpec& model, const Heartbeat& heartbeat);
  // Waits for the disk, which is why it is apart. Until then a restart stages the files again.
  void keep();

 private:
  fs::path folder_;
  std::timed_mutex mutex_;
  bool is_staged_ = false;
};

}  // namespace clary::platform
