#include "debug/profiler/gpus.h"

#include <dlfcn.h>

namespace clary::debug::profiling {
namespace {

// nvmlUtilization_t and nvmlMemory_t.
struct Utilization {
  unsigned gpu = 0, memory = 0;
};
struct Memory {
  unsigned long long total = 0, free = 0, used = 0;
};

}  // namespace

template <class... Args>
bool Gpus::call(const char* function, Args... args) const {
  void* address = library_ != nullptr ? dlsym(library_, function) : nullptr;
  return address != nullptr && reinterpret_cast<int (*)(Args...)>(address)(args...) == 0;
}

Gpus::Gpus() : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)), is_started_(call("nvmlInit_v2")) {
  unsigned count = 0;
  if (!is_started_ || !call("nvmlDeviceGetCount_v2", &count)) return;
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    if (call("nvmlDeviceGetHandleByIndex_v2", index, &device)) devices_.push_back(device);
  }
}

Gpus::~Gpus() {
  if (is_started_) call("nvmlShutdown");
  if (library_ != nullptr) dlclose(library_);
}

std::vector<GpuUse> Gpus::read() const {
  std::vector<GpuUse> uses;
  for (void* device : devices_) {
    Utilization utilization;
    Memory memory;
    if (call("nvmlDeviceGetUtilizationRates", device, &utilization) &&
        call("nvmlDeviceGetMemoryInfo", device, &memory) && memory.total > 0)
      uses.push_back({static_cast<double>(utilization.gpu),
                      100 * static_cast<double>(memory.used) / static_cast<double>(memory.total)});
  }
  return uses;
}

}  // namespace clary::debug::profiling
