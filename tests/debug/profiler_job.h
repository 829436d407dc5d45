#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <functional>

#include "debug/profiler/layout.h"
#include "debug/profiler/profiler.h"
#include "debug/profiler/timeline.h"

namespace clary::debug::profiling {

// The profile of an invented job.
class InventedJob {
 public:
  static constexpr int64_t start_second = 1'700'000'000;

  struct Load {
    double cpu = 95;
    double io_wait = 0;
    std::vector<GpuUse> gpus;
    double threads_per_core = 1;
  };

  // In milliseconds.
  struct Times {
    double data = 1, forward = 30, backward = 60, optimizer = 5, other = 0;
    Mode mode = Mode::train;
  };

  fs::path system() const { return folder_.path() / "system"; }
  fs::path framework() const { return folder_.path() / "framework"; }

  void add_samples(int count, const std::function<Load(int)>& load_at, double interval = 0.5) {
    std::ofstream file;
    for (int index = 0, minute = -1; index < count; ++index) {
      sample_time_ += interval;
      if (const int now = static_cast<int>(sample_time_ / 60); std::exchange(minute, now) != now) {
        const fs::path hour = hour_folder(system() / "incremental", minute * int64_t{60'000});
        fs::create_directories(hour);
        file = std::ofstream(hour / fmt::format("{}.algo-1.json", minute * 60), std::ios::app);
      }
      const auto write = [&](const MetricLabel& label, double value) {
        file
            << fmt::format(
                   R"({{"Type":"{}","Name":"{}","Dimension":"{}","Value":{},"NodeId":"algo-1","Timestamp":{}}})",
                   label.type, label.name, label.dimension, value, sample_time_)
            << '\n';
      };
      const Load load = load_at(index);
      for (size_t gpu = 0; gpu < load.gpus.size(); ++gpu) {
        write({"gpu", fmt::format("gpu{}", gpu), "GPUUtilization"}, load.gpus[gpu].busy);
        write({"gpu", fmt::format("gpu{}", gpu), "GPUMemoryUtilization"}, load.gpus[gpu].memory);
      }
      write(metric_labels[cores], 4);
      write(metric_labels[threads_per_core], load.threads_per_core);
      write(metric_labels[io_wait], load.io_wait);
      write(metric_labels[cpu_percent], load.cpu);
    }
  }

  void add_samples(int count, const Load& load) {
    add_samples(count, [&](int) { return load; });
  }

  void add_steps(int count, const std::function<Times(int)>& times_at, int workers = 0, double delay = 0) {
    Timeline timeline(framework(), {});
    timeline.set_loader_workers(workers);
    Microseconds now = start_second * 1'000'000 + static_cast<Microseconds>(delay * 1e6);
    std::map<Mode, int64_t> numbers;
    for (int index = 0; index < count; ++index) {
      const Times times = times_at(index);
      timeline.begin_step(times.mode, numbers[times.mode]++, now);
      for (int phase = 0; const double time : {times.data, times.forward, times.backward, times.optimizer}) {
        const auto duration = static_cast<Microseconds>(time * 1000);
        timeline.add_phase(static_cast<Phase>(phase++), std::exchange(now, now + duration), duration);
      }
      now += static_cast<Microseconds>(times.other * 1000);
    }
  }

  Verdict judge(const std::string& rule, std::map<std::string, std::string> parameters = {},
                bool has_ended = true) const {
    Profiler profiler(system(), framework(), {{"name", rule, std::move(parameters)}});
    profiler.update(has_ended);
    return profiler.verdicts().at(0);
  }

 private:
  TemporaryDirectory folder_;
  double sample_time_ = start_second;
};

// In order of their names.
inline std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry);
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace clary::debug::profiling
