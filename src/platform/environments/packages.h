#pragma once

#include <string>
#include <vector>

#include "platform/environments/image.h"

// What scripts written for AWS's framework images count on, at versions that work together.
namespace clary::platform {

// "torch" or "tensorflow": the name to install and to import.
std::string framework_package(const Image& image);

// The newest NumPy that this release of the framework can use.
std::string numpy_requirement(const Image& image, const Version& release);

// The framework itself, from the package index.
std::vector<std::string> framework_requirements(const Image& image, const Version& release, bool cuda);

// All the rest.
std::vector<std::string> companion_requirements(const Image& image, const Version& release,
                                                const Version& python);

}  // namespace clary::platform
