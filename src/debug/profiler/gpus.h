#pragma once

#include <memory>
#include <vector>

#include "debug/profiler/layout.h"

namespace clary::debug::profiling {

// The machine's NVIDIA GPUs; none without the driver.
class Gpus {
 public:
  Gpus();
  ~Gpus();
  Gpus(const Gpus&) = delete;
  Gpus& operator=(const Gpus&) = delete;

  // Of each whole device that reports its use, whichever processes use it.
  std::vector<GpuUse> read() const;

 private:
  template <class... Args>
  bool call(const char* function, Args... args) const;

  void* library_;
  bool is_started_;
  std::vector<void*> devices_;
};

}  // namespace clary::debug::profiling
