#include "platform/jobs/artifacts.h"

#include <algorithm>
#include <ranges>

#include "base/archive.h"
#include "platform/jobs/mirror.h"
#include "platform/jobs/staging.h"

namespace clary::platform {

void store_artifacts(ObjectStore& objects, const JobSpec& spec, std::span<const HostFiles> hosts,
                     bool completed) {
  for (const auto& [folder, name] :
       {std::pair("/opt/ml/model", "model"), {"/opt/ml/output/data", "output"}}) {
    const std::string key = spec.output.key + "output/" + name;
    std::map<std::string, fs::path> members;
    // The first host's file wins a clash.
    for (const HostFiles& host : std::views::reverse(hosts)) {
      if (!spec.compresses_output)
        Mirror(objects, host, {folder, {spec.output.bucket, key + "/"}}).upload(false);
    }
    for (const HostFiles& host : hosts) members.merge(host.list(folder));
    if (!spec.compresses_output || (members.empty() && !(completed && std::string_view(name) == "model")))
      continue;
    objects.write({spec.output.bucket, key + ".tar.gz"},
                  [&](const ObjectStore::Sink& sink) { pack_archive(members, sink); });
  }
  if (completed && spec.model_alias)
    objects.copy(objects.find(spec.model_artifacts()).value(), *spec.model_alias);
}

fs::path unsaved_folder(const DataFolder& folder, int64_t job_id) {
  return folder.job(job_id).replace_extension(".unsaved");
}

void remove_artifacts(ObjectStore& objects, const JobSpec& spec) {
  std::vector<std::string> parts{"source/sourcedir.tar.gz", "input/code/", "input/sm_drivers/"};
  for (const std::string name : {"output/model", "output/output"})
    parts.push_back(name + (spec.compresses_output ? ".tar.gz" : "/"));
  std::vector<Location> locations = spec.debugging.outputs();
  std::ranges::transform(parts, std::back_inserter(locations), [&](const std::string& part) {
    return Location{spec.output.bucket, spec.output.key + part};
  });
  for (const MirroredFolder& mirror : spec.mirrors) {
    if (!mirror.is_checkpoints) locations.push_back(mirror.destination);
  }
  for (const Location& location : locations) {
    if (!objects.has_bucket(location.bucket)) continue;
    location.key.ends_with('/') ? remove_folder(objects, location) : objects.remove(location);
  }
}

}  // namespace clary::platform
