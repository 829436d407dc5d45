#pragma once

#include <functional>
#include <map>

#include "platform/jobs/job_spec.h"

// Copies between storage and a job's folders.
namespace clary::platform {

// Called often during a long copy; what it throws cancels the copy.
using Heartbeat = std::function<void()>;

std::vector<ObjectInfo> list_all(ObjectStore& objects, const Location& prefix);

// `shard` of `shards` applies to a sharded channel. A key that would leave `folder` is an InputError.
void download_channel(ObjectStore& objects, const Channel& channel, int shard, int shards,
                      const fs::path& folder, const Heartbeat& heartbeat);

// Unpacks a .tar.gz into the empty `folder`.
void download_archive(ObjectStore& objects, const Location& archive, const fs::path& folder,
                      const Heartbeat& heartbeat);

// Keeps storage in step with a folder. Links are not followed.
class Mirror {
 public:
  // Nothing outside `root` is read, even if the job turns a folder into a link.
  Mirror(ObjectStore& objects, fs::path root, fs::path folder, Location destination, bool copies_deletions)
      : objects_(objects),
        root_(std::move(root)),
        folder_(std::move(folder)),
        destination_(std::move(destination)),
        copies_deletions_(copies_deletions) {}

  void download(const Heartbeat& heartbeat);

  // While the job runs, a file is copied once it has stayed the same between two calls.
  void upload(bool job_is_running);

 private:
  using Versions = std::map<std::string, std::pair<uintmax_t, fs::file_time_type>>;

  Versions scan() const;

  ObjectStore& objects_;
  fs::path root_;
  fs::path folder_;
  Location destination_;
  bool copies_deletions_;
  Versions stored_;
  Versions last_seen_;
};

// Whether `folder` is a real folder inside `root`.
bool is_folder_within(const fs::path& folder, const fs::path& root);

}  // namespace clary::platform
