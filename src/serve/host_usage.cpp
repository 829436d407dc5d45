#include "serve/host_usage.h"

#include <fstream>
#include <limits>
#include <utility>

#include "base/files.h"

namespace clary::serve {
namespace {

double percentage(double used, double free) { return used + free > 0 ? 100 * used / (used + free) : 0; }

std::map<std::string, double> memory_megabytes() {
  std::map<std::string, double> sizes;
  std::ifstream file("/proc/meminfo");
  std::string name;
  for (double kilobytes = 0; file >> name >> kilobytes; file.ignore(std::numeric_limits<int>::max(), '\n'))
    sizes[name] = kilobytes / 1024;
  return sizes;
}

}  // namespace

std::map<std::string, double> HostUsage::measure() {
  std::map<std::string, double> memory = memory_megabytes();
  const double memory_free = memory["MemAvailable:"];
  const double memory_used = memory["MemTotal:"] - memory_free;

  constexpr double gigabyte = 1 << 30;
  const fs::space_info disk = fs::space("/");
  const double disk_free = static_cast<double>(disk.available) / gigabyte;
  const double disk_used = static_cast<double>(disk.capacity - disk.free) / gigabyte;

  const std::scoped_lock lock(mutex_);
  std::ifstream times("/proc/stat");
  times.ignore(3);
  double busy = 0;
  double idle = 0;
  // user, nice, system, idle, iowait, irq, softirq and steal.
  for (int column = 0; column < 8; ++column) {
    double ticks = 0;
    times >> ticks;
    (column == 3 || column == 4 ? idle : busy) += ticks;
  }
  return {{"CPUUtilization",
           percentage(busy - std::exchange(busy_ticks_, busy), idle - std::exchange(idle_ticks_, idle))},
          {"MemoryUsed", memory_used},
          {"MemoryAvailable", memory_free},
          {"MemoryUtilization", percentage(memory_used, memory_free)},
          {"DiskUsage", disk_used},
          {"DiskAvailable", disk_free},
          {"DiskUtilization", percentage(disk_used, disk_free)}};
}

}  // namespace clary::serve
