#pragma once

#include <functional>

#include "debug/profiler/profile.h"

namespace clary::debug::profiling {

// Follows the files in a folder of hourly folders.
class LineFollower {
 public:
  explicit LineFollower(fs::path folder) : folder_(std::move(folder)) {}

  const fs::path& folder() const { return folder_; }
  // Gives each whole line once, with the name of its file. A line for which `take` throws is skipped.
  void read(const std::function<void(const std::string& file, std::string_view line)>& take);

 private:
  fs::path folder_;
  // How far each file has been read. Only the last two hours can still change.
  std::map<fs::path, std::map<fs::path, uintmax_t>> positions_;
};

// Builds a Profile from the files of a Sampler and a Timeline.
class ProfileReader {
 public:
  // Each is called once the profile includes its argument.
  struct Listener {
    std::function<void(const std::string& host, const Sample&)> on_sample;
    std::function<void(const Step&)> on_step;
  };

  ProfileReader(const fs::path& system_folder, const fs::path& framework_folder, Listener listener);

  void read();
  const Profile& profile() const { return profile_; }

 private:
  void read_metric(std::string_view line);
  void read_event(const std::string& file, std::string_view line);

  LineFollower samples_;
  LineFollower traces_;
  Listener listener_;
  Profile profile_;
  // The sample whose lines are being read.
  Sample sample_;
  // Of the trace that is being read.
  std::string origin_file_;
  double origin_ = 0;
};

}  // namespace clary::debug::profiling
