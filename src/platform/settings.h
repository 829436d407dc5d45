#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace clary::platform {

struct Resources {
  int cores = 0;
  double memory_gb = 0;
};

// What runs in place of an image. At most one of `python` and `conda` is set; with neither, Clary
// makes an environment for the image's framework, or a plain one.
struct ImageMapping {
  // With * for any run of characters.
  std::string pattern;
  // An interpreter, used as it is.
  fs::path python;
  // An environment.yml.
  fs::path conda;
  // pip requirements for an environment that Clary makes.
  std::vector<std::string> requirements;
  // The image's own entry point, which is given the argument `train` or `serve`.
  std::vector<std::string> command;
  // Files and folders that its jobs may read, at the same paths.
  std::vector<fs::path> mounts;
};

// The server's config.yaml.
struct Settings {
  fs::path file;
  // What jobs may use between them; the machine's by default.
  std::optional<int> cores;
  std::optional<double> memory_gb;
  std::map<std::string, Resources> instance_types;
  // The first that matches applies.
  std::vector<ImageMapping> images;
  // From SIGTERM to SIGKILL.
  double stop_grace_seconds = 120;
  // Where the email and sms actions of rules are posted.
  std::string webhook;
};

// A missing file gives the defaults. A fault, an unknown key included, is an InputError that names
// the file and the line. Paths become absolute: ~ is the home folder, and others start at the file.
Settings read_settings(const fs::path& file);

}  // namespace clary::platform
