#pragma once

#include <functional>
#include <map>

#include "platform/jobs/job_spec.h"

// Copies from storage to a job's folders.
namespace clary::platform {

// Called often during a long copy; what it throws cancels the copy.
using Heartbeat = std::function<void()>;

std::vector<ObjectInfo> list_all(ObjectStore& objects, const Location& prefix);

void remove_folder(ObjectStore& objects, const Location& prefix);

struct Download {
  Location object;
  std::string relative_path;
};

// The files of a channel, in order.
std::vector<Download> objects_of(ObjectStore& objects, const Channel& channel);

void download_object(ObjectStore& objects, const Location& object, const fs::path& path,
                     const Heartbeat& heartbeat);

// `shard` of `shards` applies to a sharded channel. A key that would leave `folder` is an InputError.
void download_channel(ObjectStore& objects, const Channel& channel, int shard, int shards,
                      const fs::path& folder, const Heartbeat& heartbeat);

// Unpacks a .tar.gz into the empty `folder`.
void download_archive(ObjectStore& objects, const Location& archive, const fs::path& folder,
                      const Heartbeat& heartbeat);

void download_folder(ObjectStore& objects, const Location& prefix, const fs::path& folder,
                     const Heartbeat& heartbeat);

// The parts of a debug-output folder that built-in rules and reports read: Clary's summaries, or else all of
// it.
void download_trial(ObjectStore& objects, Location trial, const fs::path& folder, const Heartbeat& heartbeat);

}  // namespace clary::platform
