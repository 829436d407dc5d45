#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"

namespace clary {

using Variables = std::map<std::string, std::string>;

Variables current_variables();

// Where PATH finds the program.
std::optional<fs::path> find_program(const std::string& name);

// This program's own file.
fs::path own_executable();

// Closes on destruction.
class Descriptor {
 public:
  explicit Descriptor(int value = -1) : value_(value) {}
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Descriptor();

  int get() const { return value_; }
  explicit operator bool() const { return value_ >= 0; }

 private:
  int value_;
};

struct Pipe {
  Pipe();

  Descriptor reader;
  Descriptor writer;
};

// Holds the file's lock, making the file if need be; empty if another process holds it and `wait` is false.
Descriptor lock_file(const fs::path& path, bool wait);

struct Command {
  // The first is looked up in this process's PATH. No shell sees them.
  std::vector<std::string> arguments;
  // This process's by default.
  std::optional<Variables> variables;
  fs::path folder;
  // The child's descriptor, and ours that it copies. 0, 1 and 2 default to /dev/null; no others pass.
  std::map<int, int> descriptors;
  // In a session of its own, and not ended with this process.
  bool detached = false;
};

// A child process. Unless detached, it is killed when this object or the thread that started it ends.
class Process {
 public:
  // An Error that names the program if it cannot be started.
  explicit Process(const Command& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t id() const { return id_; }
  void signal(int number) const;

  // The exit code, or 128 plus the signal that ended it.
  int wait();
  // Nothing while it runs.
  std::optional<int> poll();

 private:
  std::optional<int> reap(int flags);

  pid_t id_;
  bool detached_;
  std::optional<int> status_;
};

int exit_code_of(int wait_status);

// Runs the command with its output and errors passed to `on_output`, and returns the exit code.
// `on_output` is also called with nothing about every 100 ms; what it throws kills the command.
int run(Command command, const std::function<void(std::string_view)>& on_output);

// The command's output; an Error that quotes it if the command fails.
std::string output_of(Command command);

}  // namespace clary
