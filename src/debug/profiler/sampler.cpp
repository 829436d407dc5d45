#include "debug/profiler/sampler.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/log.h"
#include "debug/profiler/gpus.h"
#include "debug/profiler/process_tree.h"

namespace clary::debug {

using namespace profiling;

class Sampler::Reader {
 public:
  Reader(fs::path folder, std::vector<SampledHost> hosts) : folder_(std::move(folder)) {
    for (SampledHost& host : hosts) {
      ProcessTree tree(host.root);
      tree.read();
      hosts_.emplace_back(std::move(host), std::move(tree));
    }
  }

  void sample() {
    const auto now = std::chrono::steady_clock::now();
    const double seconds = std::chrono::duration<double>(now - sampled_).count();
    // The kernel counts CPU time in hundredths of a second.
    if (seconds < 0.01) return;
    sampled_ = now;
    const double waited_before = std::exchange(waited_, io_wait_seconds());
    const auto percent = [](double share) { return std::clamp(100 * share, 0.0, 100.0); };
    const std::vector<GpuUse> gpus = gpus_.read();
    for (auto& [host, tree] : hosts_) {
      const std::optional<TreeUse> use = tree.read();
      if (!use) continue;
      std::array<double, metric_count> values{};
      values[cores] = host.cores;
      values[threads_per_core] = threads_per_core_;
      values[cpu_percent] = percent(use->work.cpu_seconds / seconds / host.cores);
      values[memory_bytes] = use->memory_bytes;
      values[memory_percent] =
          percent(use->memory_bytes / static_cast<double>(sysconf(_SC_PHYS_PAGES)) / getpagesize());
      values[read_rate] = std::max(use->work.read_bytes, 0.0) / seconds;
      values[write_rate] = std::max(use->work.written_bytes, 0.0) / seconds;
      // Linux keeps this for the machine alone, so it counts only while the job itself uses storage.
      if (use->is_blocked || values[read_rate] + values[write_rate] > 0)
        values[io_wait] = percent((waited_ - waited_before) / seconds);
      write(host.name, values, gpus);
    }
  }

 private:
  void write(const std::string& host, const std::array<double, metric_count>& values,
             const std::vector<GpuUse>& gpus) {
    const Milliseconds time = now_in_milliseconds();
    std::string lines;
    const auto add = [&](const MetricLabel& label, double value) {
      lines += fmt::format(
          R"({{"Type":"{}","Name":"{}","Dimension":"{}","Value":{:.1f},"NodeId":"{}","Timestamp":{}.{:03}}})"
          "\n",
          label.type, label.name, label.dimension, value, host, time / 1000, time % 1000);
    };
    for (size_t index = 0; index < gpus.size(); ++index) {
      const std::string name = fmt::format("gpu{}", index);
      add({"gpu", name, gpu_use_dimension}, gpus[index].busy);
      add({"gpu", name, gpu_memory_dimension}, gpus[index].memory);
    }
    for (size_t metric = 0; metric < metric_count; ++metric) add(metric_labels.at(metric), values.at(metric));

    const fs::path path = hour_folder(folder_, time) / fmt::format("{}.{}.json", time / 60'000 * 60, host);
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    if (!(std::ofstream(path, std::ios::app) << lines).flush() && !std::exchange(has_failed_, true))
      log::warning("the profile will have gaps: cannot write {}", path.string());
  }

  fs::path folder_;
  Gpus gpus_;
  std::vector<std::pair<SampledHost, ProcessTree>> hosts_;
  std::chrono::steady_clock::time_point sampled_ = std::chrono::steady_clock::now();
  double waited_ = io_wait_seconds();
  int threads_per_core_ = std::ifstream("/sys/devices/system/cpu/smt/active").get() == '1' ? 2 : 1;
  bool has_failed_ = false;
};

Sampler::Sampler(const fs::path& folder, std::vector<SampledHost> hosts)
    : reader_(std::make_unique<Reader>(folder / samples_folder, std::move(hosts))) {}

Sampler::~Sampler() = default;

void Sampler::sample() { reader_->sample(); }

}  // namespace clary::debug
