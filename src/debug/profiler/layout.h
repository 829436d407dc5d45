#pragma once

#include <array>
#include <string_view>

#include "base/files.h"
#include "base/time.h"

// What the writers of a profile and its reader agree on.
namespace clary::debug::profiling {

inline constexpr std::string_view samples_folder = "incremental";
inline constexpr std::string_view traces_folder = "pevents";
inline constexpr std::string_view step_trace_suffix = "pythontimeline.json";
inline constexpr std::string_view operator_trace_suffix = "model_timeline.json";

inline fs::path hour_folder(const fs::path& folder, Milliseconds time) {
  return folder / format_time(time, "%Y%m%d%H");
}

// A sample has a line for each, in this order, after those of the GPUs.
enum Metric {
  cores,
  threads_per_core,
  memory_bytes,
  memory_percent,
  read_rate,
  write_rate,
  io_wait,
  cpu_percent,
  metric_count
};

struct MetricLabel {
  std::string_view type;
  std::string_view name;
  std::string_view dimension;
};

inline constexpr std::array<MetricLabel, metric_count> metric_labels{{
    {"machine", "Cores", "Count"},
    {"machine", "ThreadsPerCore", "Count"},
    {"memory", "MemoryUsedBytes", "Bytes"},
    {"memory", "MemoryUsedPercent", ""},
    {"i/o", "ReadThroughputInBytesPerSecond", "Algorithm"},
    {"i/o", "WriteThroughputInBytesPerSecond", "Algorithm"},
    {"i/o", "IOWaitPercentage", "IOWaitPercentage"},
    {"cpu", "cpu", "CPUUtilization"},
}};

inline constexpr std::string_view gpu_use_dimension = "GPUUtilization";
inline constexpr std::string_view gpu_memory_dimension = "GPUMemoryUtilization";

// In percent.
struct GpuUse {
  double busy = 0;
  double memory = 0;
};

}  // namespace clary::debug::profiling
