#pragma once

#include <atomic>

namespace clary::kernels {

// Returns once the value is no longer `old`; whoever changes it must notify. The gaps between kernels are
// microseconds, so it spins before it sleeps, but only briefly while other programs want the core.
void await_change(const std::atomic<int>& value, int old);

}  // namespace clary::kernels
