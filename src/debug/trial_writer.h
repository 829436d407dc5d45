#pragma once

#include <fstream>
#include <set>

#include "debug/step.h"

namespace clary::debug {

inline constexpr const char* end_marker_name = "training_job_end.ts";
inline constexpr const char* capture_lock_name = ".capture.lock";
inline constexpr const char* collections_file_name = "collections/000000000/worker_0_collections.json";

// Beside smdebug's files: what rules read, a file for each saved step, numbered from 0.
fs::path summary_file(const fs::path& trial, int64_t number);

// Writes the files of debug-output, each whole before any that names it. Nothing waits for the disk.
class TrialWriter {
 public:
  // Goes on after any steps that are there. `patterns` has the include_regex of every collection.
  TrialWriter(fs::path folder, fs::path tensorboard,
              std::map<std::string, std::vector<std::string>> patterns);

  // The first steps that earlier processes have not used.
  int64_t next_step() const { return next_step_; }
  int64_t next_step_in(Mode mode) const { return next_mode_steps_.at(static_cast<size_t>(mode)); }

  // Readers list `name` in these collections.
  void enrol(const std::string& name, const std::vector<std::string>& collections);
  void add_tensor(const Step& step, const std::string& name, const TensorView& tensor);
  void add_scalar(Mode mode, int64_t training_step, const std::string& name, double value);
  // Makes the step's tensors visible, and then its summary.
  void commit(const Step& step);

 private:
  void publish(const fs::path& name, const json::value& contents) const;
  void publish_collections();

  fs::path folder_;
  fs::path tensorboard_;
  std::map<std::string, std::vector<std::string>> patterns_;
  std::map<std::string, std::set<std::string>> members_;
  bool has_new_members_ = true;
  std::ofstream events_;
  json::array index_;
  std::map<Mode, std::ofstream> scalars_;
  int64_t summaries_ = 0;
  int64_t next_step_ = 0;
  std::array<int64_t, mode_names.size()> next_mode_steps_{};
};

}  // namespace clary::debug
