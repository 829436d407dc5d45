#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "base/files.h"

namespace clary::debug {

struct SampledHost {
  // As in "algo-1".
  std::string name;
  // It and all its descendants are counted.
  pid_t root = 0;
  // What 100% of its CPU means.
  int cores = 1;
};

// Writes the CPU, memory, I/O and GPU use of a job's processes, in SageMaker's format.
class Sampler {
 public:
  // `folder` becomes profiler-output/system.
  Sampler(const fs::path& folder, std::vector<SampledHost> hosts);
  ~Sampler();

  // Adds a sample for the time since the last. A host whose processes have ended adds none.
  void sample();

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace clary::debug
