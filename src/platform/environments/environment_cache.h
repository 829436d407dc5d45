#pragma once

#include "base/json.h"
#include "platform/environments/installer.h"

// The cache holds, for each environment, a folder NAME, a lock, and NAME.json with the facts that
// inspect_interpreter gave. That file is written last, so a folder without it is unfinished.
namespace clary::platform {

// The facts of the environment that `recipe` describes, after calling `build` if it is not there yet.
json::object cached_environment(const fs::path& cache, const std::string& label, const std::string& recipe,
                                const std::function<void(Installer&)>& build, const OutputHandler& on_output);

// The facts of someone else's interpreter, asked again only when it or its packages have changed.
json::object cached_interpreter(const fs::path& cache, const fs::path& python);

}  // namespace clary::platform
