#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/process.h"
#include "platform/environments/version.h"

namespace clary::platform {

using OutputHandler = std::function<void(std::string_view)>;

// This process's variables, without those that would make Python read or install elsewhere.
Variables installer_variables();

// The program that can fetch other versions of Python: "micromamba", "uv" or nothing.
std::string python_fetcher();

// Runs micromamba, uv, venv and pip on one environment. A method returns false only when what it was
// asked for does not exist. Any other failure, such as the network's or the disk's, is an Error.
class Installer {
 public:
  Installer(fs::path prefix, OutputHandler on_output);

  // Each of these replaces the environment.
  bool create(const Version& python);
  void create_with_any_python(bool with_pip);
  void create_from_conda_file(const fs::path& file);

  // False also when the environment is not a conda one.
  bool conda_install(const std::vector<std::string>& specifications);
  // Lines of a requirements file.
  void pip_install(const std::vector<std::string>& requirements);
  // The releases that the package index has built for this machine and that Python.
  std::vector<Version> releases_of(const std::string& package, const Version& python);

  void check_imports(const std::vector<std::string>& modules);
  void say(const std::string& line) const { on_output_(line + "\n"); }

 private:
  bool create_with_conda(const Version& python);
  bool create_with_uv(const Version& python);
  bool create_with_venv(const Version& python);

  // `absence` is a regular expression for the output that means "does not exist".
  bool attempt(const std::string& what, Command command, const char* absence = nullptr);
  int capture(Command command, bool shown, std::string& output);

  fs::path prefix_;
  std::string python_;
  OutputHandler on_output_;
};

}  // namespace clary::platform
