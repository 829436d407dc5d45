#pragma once

#include <chrono>
#include <functional>

#include "kernels/kernels.h"

namespace clary::nn {

using KernelTimer = std::function<void(const char* name, std::chrono::duration<double, std::micro> duration)>;

// A table that calls `kernels` and tells `timer` how long each call took. It serves the calling thread,
// until that asks for another.
const kernels::Kernels& timed_kernels(const kernels::Kernels& kernels, KernelTimer timer);

}  // namespace clary::nn
