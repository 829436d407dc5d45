#include "cli/serve_python.h"

#include <cstdio>

#include "base/log.h"
#include "platform/environments/installer.h"
#include "platform/environments/python_environment.h"

namespace clary::cli {
namespace {

fs::path find_python(const std::string& python) {
  std::optional<fs::path> found;
  if (python.empty()) {
    found = find_program("python");
    if (!found) found = find_program("python3");
    if (!found)
      throw InputError("this model needs Python, and there is none on the PATH; name one with --python");
  } else {
    found = fs::is_directory(python) ? fs::path(python) / "bin/python" : find_program(python);
    if (!found || !fs::is_regular_file(*found))
      throw InputError("there is no Python interpreter at {}", python);
  }
  return fs::absolute(*found);
}

}  // namespace

serve::Interpreter prepare_interpreter(const std::string& python, const fs::path& requirements,
                                       const std::function<void()>& on_wait) {
  const fs::path shared = find_python(python);
  Variables variables = current_variables();
  if (requirements.empty()) return {shared, variables};

  const auto scratch = std::make_shared<TemporaryDirectory>();
  const fs::path overlay = fs::absolute(scratch->path()) / "environment";
  const auto show = [&](std::string_view text) {
    std::fputs(std::string(text).c_str(), stderr);
    on_wait();
  };
  const platform::Image image{.mapping = platform::ImageMapping{.python = shared}};
  Variables changes = platform::make_job_environment(
      platform::prepare_environment(image, scratch->path() / "cache", show), overlay, overlay);
  changes["PATH"] += ":" + variables["PATH"];
  Variables pip_variables = platform::installer_variables();
  for (const auto& [name, value] : changes) variables[name] = pip_variables[name] = value;

  log::info("installing {}", requirements.string());
  const Command install{.arguments = {overlay / "bin/python", "-m", "pip", "install", "-r", requirements},
                        .variables = pip_variables,
                        .folder = requirements.parent_path()};
  if (run(install, show) != 0) throw InputError("pip could not install {}", requirements.string());
  return {overlay / "bin/python", variables, scratch};
}

}  // namespace clary::cli
