#pragma once

#include "platform/runners/launch.h"
#include "platform/runners/network.h"

namespace clary::platform {

struct Mount {
  fs::path source;
  fs::path target = source;
  bool writable = false;
};

struct SandboxPlan {
  // Scratch space. Its folder `ml` is /opt/ml, and its folder `home` is the home folder.
  fs::path folder;
  std::vector<std::string> host_names;
  int host = 0;
  // Hidden even where they lie under a system folder; `mounts` may still show parts of them.
  std::vector<fs::path> hidden;
  std::vector<Mount> mounts;
  Launch launch;
};

// The folders that are the host's own, by the paths that it sees them at.
std::map<fs::path, fs::path> private_folders(const fs::path& scratch);

inline constexpr const char* sandboxed_home = "/home/job";

// One host of a job, under bubblewrap: the system's programs read-only, and nothing else but its
// own folders and the plan's mounts. Destroying it kills all its processes.
class Sandbox {
 public:
  Sandbox(const SandboxPlan& plan, const JobNetwork& network);

  // Its output and errors, merged, without blocking. The end comes once every process has gone.
  int output() const { return output_.reader.get(); }

  pid_t id() const { return process_->id(); }
  void terminate();
  void kill() { control_.writer = Descriptor(); }
  std::optional<int> poll() { return process_->poll(); }

 private:
  Pipe control_;
  Pipe output_;
  std::optional<Process> process_;
};

}  // namespace clary::platform
