#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <sstream>

#include "base/error.h"

namespace clary {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, so it must not allocate. Returns only on failure.
void become(const Command& command, pid_t parent, std::map<int, int>& descriptors, const char* program,
            char** arguments, char** variables) {
  if (command.detached ? setsid() < 0
                       : prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent || setpgid(0, 0) != 0)
    return;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  // Copied out of the way first, so that placing one cannot overwrite another's source.
  const int above = descriptors.rbegin()->first + 1;
  for (auto& [target, source] : descriptors) source = fcntl(source, F_DUPFD_CLOEXEC, above);
  close_range(0, ~0U, CLOSE_RANGE_CLOEXEC);
  for (const auto& [target, source] : descriptors) {
    if (dup2(source, target) < 0) return;
  }
  if (command.folder.empty() || chdir(command.folder.c_str()) == 0) execve(program, arguments, variables);
}

}  // namespace

Variables current_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '='))
      variables.emplace(std::string(*entry, equals - *entry), equals + 1);
  }
  return variables;
}

std::optional<fs::path> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path candidate = fs::path(folder) / name;
    if (access(candidate.c_str(), X_OK) == 0 && !fs::is_directory(candidate)) return candidate;
  }
  return std::nullopt;
}

fs::path own_executable() {
  // Read once: after an upgrade the link names the deleted file.
  static const fs::path path = fs::read_symlink("/proc/self/exe");
  return path;
}

Descriptor::~Descriptor() {
  if (value_ >= 0) close(value_);
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", std::strerror(errno));
  reader = Descriptor(ends[0]);
  writer = Descriptor(ends[1]);
}

Descriptor lock_file(const fs::path& path, bool wait) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (file && TEMP_FAILURE_RETRY(flock(file.get(), LOCK_EX | (wait ? 0 : LOCK_NB))) == 0) return file;
  if (errno == EWOULDBLOCK) return Descriptor();
  throw Error("cannot lock {}: {}", path.string(), std::strerror(errno));
}

Process::Process(const Command& command) : detached_(command.detached) {
  std::vector<std::string> arguments = command.arguments;
  const std::optional<fs::path> program = find_program(arguments.at(0));
  if (!program) throw Error("cannot run {}: it is not installed, or not on the PATH", arguments[0]);
  std::vector<std::string> variables;
  for (const auto& [name, value] : command.variables ? *command.variables : current_variables())
    variables.push_back(fmt::format("{}={}", name, value));
  std::vector<char*> argument_pointers = pointers_to(arguments);
  std::vector<char*> variable_pointers = pointers_to(variables);
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  std::map<int, int> descriptors = command.descriptors;
  for (const int standard : {0, 1, 2}) descriptors.emplace(standard, nothing.get());

  Pipe failure;
  Descriptor report(fcntl(failure.writer.get(), F_DUPFD_CLOEXEC, descriptors.rbegin()->first + 1));
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) {
    become(command, parent, descriptors, program->c_str(), argument_pointers.data(),
           variable_pointers.data());
    const int reason = errno;
    _exit(write(report.get(), &reason, sizeof reason) > 0 ? 127 : 126);
  }
  int reason = errno;
  failure.writer = Descriptor();
  report = Descriptor();
  if (id_ > 0 && TEMP_FAILURE_RETRY(read(failure.reader.get(), &reason, sizeof reason)) <= 0) return;
  if (id_ > 0) wait();
  throw Error("cannot run {}: {}", arguments[0], std::strerror(reason));
}

Process::~Process() {
  if (detached_ || status_) return;
  // Its whole group, so that what it started goes too.
  kill(-id_, SIGKILL);
  kill(id_, SIGKILL);
  wait();
}

void Process::signal(int number) const {
  if (!status_) kill(id_, number);
}

int Process::wait() { return reap(0).value_or(-1); }

std::optional<int> Process::poll() { return reap(WNOHANG); }

std::optional<int> Process::reap(int flags) {
  int status = 0;
  if (!status_ && TEMP_FAILURE_RETRY(waitpid(id_, &status, flags)) == id_) status_ = exit_code_of(status);
  return status_;
}

int exit_code_of(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

int run(Command command, const std::function<void(std::string_view)>& on_output) {
  Pipe output;
  command.descriptors[1] = command.descriptors[2] = output.writer.get();
  Process process(command);
  output.writer = Descriptor();
  std::array<char, 1 << 14> block{};
  for (pollfd readable{output.reader.get(), POLLIN, 0};;) {
    const bool ready = ::poll(&readable, 1, 100) > 0;
    const ssize_t count = ready ? TEMP_FAILURE_RETRY(read(readable.fd, block.data(), block.size())) : 0;
    if (ready && count <= 0) return process.wait();
    on_output({block.data(), static_cast<size_t>(count)});
  }
}

std::string output_of(Command command) {
  std::string output;
  const std::string program = command.arguments.at(0);
  if (run(std::move(command), [&](std::string_view text) { output += text; }) != 0)
    throw Error("{} failed: {}", program, output);
  return output;
}

}  // namespace clary
