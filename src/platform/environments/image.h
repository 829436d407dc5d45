#pragma once

#include <optional>
#include <string>

#include "platform/environments/version.h"
#include "platform/settings.h"

namespace clary::platform {

// What an image's name, and the settings, say about how to run it.
struct Image {
  std::string name;
  // The image `clary`: the native engine, with no Python.
  bool built_in = false;
  // Of an AWS framework image: "pytorch" or "tensorflow", also under a Hugging Face one. Else empty.
  std::string framework;
  std::optional<ImageMapping> mapping;

  // What a framework image's tag asks for; empty where it is silent. `py3` is {3}.
  Version framework_version;
  Version python_version;
  // Set for a Hugging Face image.
  std::optional<Version> transformers_version;
  bool gpu = false;

  // Its mapping names the program that trains or serves.
  bool has_command() const { return mapping && !mapping->command.empty(); }
};

// An image that is not built in, mapped or a framework's is an InputError of under 900 characters,
// with the lines to add to the settings file.
Image identify_image(const std::string& name, const Settings& settings);

}  // namespace clary::platform
