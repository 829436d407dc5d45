#pragma once

#include <cstddef>
#include <memory>

namespace clary::nn {

// Uninitialised, 64-byte aligned memory from a pool on huge pages. The pool hands out its lowest
// free addresses, so a forward pass keeps reusing memory that is still in the cache. Thread-safe.
std::shared_ptr<void> allocate(size_t bytes);

}  // namespace clary::nn
