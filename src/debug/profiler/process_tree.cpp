#include "debug/profiler/process_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <string>

namespace clary::debug::profiling {
namespace {

// Empty if the process has gone.
std::string start_of_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return "";
  std::array<char, 1024> bytes{};
  const ssize_t count = ::read(file, bytes.data(), bytes.size());
  close(file);
  return {bytes.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

template <size_t count = 1>
std::array<double, count> numbers_from(const std::string& text, size_t position) {
  std::array<double, count> numbers{};
  for (double& number : numbers) {
    position = text.find_first_not_of(' ', position);
    if (position == std::string::npos) break;
    position = std::from_chars(text.data() + position, text.data() + text.size(), number).ptr - text.data();
  }
  return numbers;
}

double number_after(const std::string& text, std::string_view label) {
  const size_t position = text.find(label);
  return position == std::string::npos ? 0 : numbers_from(text, position + label.size())[0];
}

double seconds_of(double ticks) { return ticks / static_cast<double>(sysconf(_SC_CLK_TCK)); }

}  // namespace

void Work::add(const Work& other, double times) {
  cpu_seconds += times * other.cpu_seconds;
  read_bytes += times * other.read_bytes;
  written_bytes += times * other.written_bytes;
}

std::optional<ProcessTree::Process> ProcessTree::read_process(pid_t pid) {
  const std::string stat = start_of_file(fmt::format("/proc/{}/stat", pid));
  const size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const auto numbers = numbers_from<21>(stat, name_end + 3);
  // As proc(5) numbers them.
  const auto field = [&](size_t number) { return numbers.at(number - 4); };
  return Process{.parent = static_cast<pid_t>(field(4)),
                 .state = stat[name_end + 2],
                 .start_ticks = field(22),
                 .work = {.cpu_seconds = seconds_of(field(14) + field(15) + field(16) + field(17))},
                 .resident_bytes = field(24) * getpagesize()};
}

std::map<pid_t, ProcessTree::Process> ProcessTree::find_members() {
  std::map<pid_t, Process> members, newcomers;
  std::map<pid_t, ino_t> strangers;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir("/proc"), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (pid <= 0) continue;
    strangers[pid] = entry->d_ino;
    if (const auto known = strangers_.find(pid); known != strangers_.end() && known->second == entry->d_ino)
      continue;
    const std::optional<Process> process = read_process(pid);
    if (!process) continue;
    const auto before = members_.find(pid);
    const bool is_member = before != members_.end() ? before->second.start_ticks == process->start_ticks
                                                    : is_first_reading_ && pid == root_;
    (is_member ? members : newcomers)[pid] = *process;
  }
  const auto adopt = [&](const auto& newcomer) {
    return members.contains(newcomer.second.parent) && members.insert(newcomer).second;
  };
  while (std::erase_if(newcomers, adopt) > 0) continue;
  for (const auto& member : members) strangers.erase(member.first);
  strangers_ = std::move(strangers);
  is_first_reading_ = false;
  return members;
}

// Forked workers share most of their pages. The kernel walks them all to say so, so it is asked rarely.
void ProcessTree::measure_sharing() {
  const auto start = std::chrono::steady_clock::now();
  if (start < sharing_due_) return;
  for (auto& [pid, process] : members_) {
    const std::string totals = start_of_file(fmt::format("/proc/{}/smaps_rollup", pid));
    process.shared_bytes = 1024 * (number_after(totals, "\nRss:") - number_after(totals, "\nPss:"));
  }
  sharing_due_ = start + 500 * (std::chrono::steady_clock::now() - start);
}

std::optional<TreeUse> ProcessTree::read() {
  std::map<pid_t, Process> members = find_members();
  TreeUse use;
  for (auto& [pid, process] : members) {
    const auto before = members_.find(pid);
    const std::string io = start_of_file(fmt::format("/proc/{}/io", pid));
    if (!io.empty()) {
      process.work.read_bytes = number_after(io, "\nread_bytes:");
      process.work.written_bytes = number_after(io, "\nwrite_bytes:");
    } else if (before != members_.end()) {
      process.work.read_bytes = before->second.work.read_bytes;
      process.work.written_bytes = before->second.work.written_bytes;
    }
    process.shared_bytes = before != members_.end() ? before->second.shared_bytes : process.resident_bytes;
    use.work.add(process.work);
    use.is_blocked |= process.state == 'D';
  }
  for (const auto& [pid, process] : members_) {
    // What has been counted of a process that ended is now in its parent's totals.
    if (members.contains(pid) || members_.contains(process.parent)) use.work.add(process.work, -1);
  }
  members_ = std::move(members);
  if (std::ranges::all_of(members_, [](const auto& member) { return member.second.state == 'Z'; }))
    return std::nullopt;
  measure_sharing();
  for (const auto& [pid, process] : members_)
    use.memory_bytes += std::max(process.resident_bytes - process.shared_bytes, 0.0);
  return use;
}

double io_wait_seconds() { return seconds_of(numbers_from<5>(start_of_file("/proc/stat"), 3)[4]); }

}  // namespace clary::debug::profiling
