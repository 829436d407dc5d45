#pragma once

#include <set>
#include <span>

#include "base/progress.h"
#include "platform/jobs/host_files.h"
#include "platform/jobs/job_spec.h"

namespace clary::platform {

// Keeps storage in step with a folder of one host's.
class Mirror {
 public:
  // What the folder holds now is taken to be in storage already, if it is the checkpoints'.
  Mirror(ObjectStore& objects, HostFiles files, MirroredFolder folder);

  // Copies all that it can, then throws for the first file that it could not. A key that one of
  // `others` wrote and still has is not deleted.
  void upload(bool job_is_running, std::span<const Mirror> others = {});

 private:
  struct File {
    fs::path path;
    uintmax_t size = 0;
    fs::file_time_type modified;

    bool operator==(const File&) const = default;
  };

  std::map<std::string, File> scan() const;
  // False if the file is still changing.
  bool copy(const std::string& name, const File& file, bool job_is_running, fs::file_time_type scanned);
  Location location_of(const std::string& name) const {
    return {folder_.destination.bucket, folder_.destination.key + name};
  }

  ObjectStore& objects_;
  HostFiles files_;
  MirroredFolder folder_;
  std::map<std::string, File> stored_;
  std::set<std::string> written_;
  // How long each file has been ahead of its copy.
  std::map<std::string, Stopwatch> behind_;
};

}  // namespace clary::platform
