#pragma once

#include <string>

#include "base/process.h"
#include "platform/identity.h"

namespace clary::platform {

// Where a server keeps things.
class DataFolder {
 public:
  // If `path` is empty: CLARY_DATA_DIR, or else clary under the user's data folder.
  explicit DataFolder(const fs::path& path);

  // Makes the folder and its keys, unless they exist, and takes the server's lock on it. From now on,
  // whatever this process and its children write is for this user alone.
  Descriptor claim() const;

  const fs::path& path() const { return path_; }
  fs::path database_file() const { return path_ / "clary.db"; }
  fs::path settings_file() const { return path_ / "config.yaml"; }

  // Held while a server answers.
  fs::path ready_lock() const { return path_ / "ready.lock"; }
  fs::path objects() const { return path_ / "objects"; }
  fs::path logs() const { return path_ / "logs"; }
  fs::path environments() const { return path_ / "environments"; }
  // What clients are pointed at: the STS redirect and the SDK's settings.
  fs::path client_files() const { return path_ / "client"; }
  // Scratch space of the jobs that are running.
  fs::path jobs() const { return path_ / "jobs"; }
  fs::path job(int64_t id) const { return jobs() / std::to_string(id); }

  // The models of endpoints, and their instances' scratch space.
  fs::path endpoints() const { return path_ / "endpoints"; }

  Keys owner_keys() const;

  // The URL at which a server last listened; an InputError if none has.
  std::string endpoint() const;
  void set_endpoint(const std::string& url) const;

  // Space set aside so that a job's failure can be recorded when the disk is full.
  void reserve_space() const;
  void release_space() const;

 private:
  fs::path path_;
};

Keys random_keys();

}  // namespace clary::platform
