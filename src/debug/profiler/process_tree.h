#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>

namespace clary::debug::profiling {

struct Work {
  double cpu_seconds = 0;
  double read_bytes = 0;
  double written_bytes = 0;

  void add(const Work& other, double times = 1);
};

struct TreeUse {
  // Since the last reading.
  Work work;
  double memory_bytes = 0;
  // Whether a process is in the sleep that waiting for storage causes.
  bool is_blocked = false;
};

// Follows a process and its descendants through /proc.
class ProcessTree {
 public:
  explicit ProcessTree(pid_t root) : root_(root) {}

  // Nothing once they have all ended.
  std::optional<TreeUse> read();

 private:
  struct Process {
    pid_t parent = 0;
    char state = 0;
    double start_ticks = 0;
    // With that of the children that it has waited for.
    Work work;
    double resident_bytes = 0;
    // The part of those that counts as other processes'.
    double shared_bytes = 0;
  };

  static std::optional<Process> read_process(pid_t pid);
  std::map<pid_t, Process> find_members();
  void measure_sharing();

  pid_t root_;
  bool is_first_reading_ = true;
  std::map<pid_t, Process> members_;
  // With the inodes of their folders, which change when a number is reused. They are never read again.
  std::map<pid_t, ino_t> strangers_;
  std::chrono::steady_clock::time_point sharing_due_;
};

// The time that the machine's cores have spent idle while a task waited for storage.
double io_wait_seconds();

}  // namespace clary::debug::profiling
