#pragma once

#include "platform/environments/image.h"
#include "platform/environments/installer.h"

namespace clary::platform {

// The image asks for a GPU, and this machine has one.
bool wants_cuda(const Image& image);

// Makes a framework image's environment, with the versions nearest to its name that can be installed.
// The framework's version counts for more than Python's, because scripts depend on it more.
void install_framework(const Image& image, Installer& installer);

}  // namespace clary::platform
