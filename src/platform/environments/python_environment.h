#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/process.h"
#include "platform/environments/image.h"

namespace clary::platform {

// A shared Python environment, which jobs only read.
struct PythonEnvironment {
  fs::path python;
  // All that the interpreter needs to see, to be mounted read-only at the same paths. Never the
  // user's whole home folder.
  std::vector<fs::path> folders;
  // One line: "Python 3.11.9, torch 2.1.0".
  std::string summary;
  // Empty, or one line on how this differs from what the image's name asks for.
  std::string substitution;
  // What is installed, exactly enough to make it again: {"python": "3.11.9", "packages": {...}}.
  json::object record;

  // Facts about the interpreter, for make_job_environment.
  json::object layout;

  // For the top of a log.
  std::string announcement() const {
    return substitution.empty() ? "Running on " + summary + "." : substitution;
  }
};

// Finds the image's environment in `cache`, or makes it there first. Processes that want the same
// one wait for each other, and an interrupted build is never used. `on_output` gets the installers'
// output, and nothing about every 100 ms while it builds or waits, but is not called for a cached
// environment; what it throws cancels the work. A cached or named one takes under 50 ms.
PythonEnvironment prepare_environment(const Image& image, const fs::path& cache,
                                      const std::function<void(std::string_view)>& on_output);

// Writes, in the new folder `folder`, a job's own environment on top of the shared one: `python` and
// `pip` find all the shared packages, and install only there. The job will see the folder at
// `seen_at`. Starts no process. Returns the variables to set; PATH holds only the
// environments' entries.
Variables make_job_environment(const PythonEnvironment& shared, const fs::path& folder,
                               const fs::path& seen_at);

// The hub, package-index, proxy and certificate settings among `variables`.
Variables network_settings(const Variables& variables);

}  // namespace clary::platform
