#include "platform/runners/launch.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/json.h"
#include "platform/runners/relay.h"
#include "platform/runners/termination.h"

namespace clary::platform {
namespace {

Launch parse_launch(const json::object& stored) {
  Launch launch{.folder = stored.at("folder").as_string().c_str(),
                .relayed_port = stored.at("relayed_port").to_number<int>()};
  for (const auto& [name, value] : stored.at("variables").as_object())
    launch.variables[name] = value.as_string();
  for (const json::value& step : stored.at("steps").as_array()) {
    Step& arguments = launch.steps.emplace_back();
    for (const json::value& argument : step.as_array()) arguments.emplace_back(argument.as_string());
  }
  return launch;
}

class Init {
 public:
  Init() {
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, nullptr);
    child_events_ = Descriptor(signalfd(-1, &child_signal, SFD_CLOEXEC));
  }

  bool stopping() const { return termination_.has_value(); }

  int wait_for(pid_t main_process) {
    std::optional<int> exit_code;
    while (true) {
      int status = 0;
      pid_t ended = 0;
      while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
        if (ended == main_process) exit_code = exit_code_of(status);
      }
      if (exit_code && (!termination_ || ended < 0)) return *exit_code;
      await_event();
    }
  }

 private:
  void await_event() {
    std::array<pollfd, 2> sources{{{STDIN_FILENO, POLLIN, 0}, {child_events_.get(), POLLIN, 0}}};
    const int ready = TEMP_FAILURE_RETRY(poll(sources.data(), sources.size(), termination_ ? 50 : -1));
    if (termination_) termination_->advance();
    if (ready == 0) return;
    const bool is_order = sources[0].revents != 0;
    signalfd_siginfo event{};
    if (read(sources[is_order ? 0 : 1].fd, &event, sizeof event) <= 0) _exit(128 + SIGKILL);
    if (is_order && !termination_) termination_.emplace();
  }

  Descriptor child_events_;
  std::optional<Termination> termination_;
};

}  // namespace

std::string serialize(const Launch& launch) {
  json::array steps;
  for (const Step& step : launch.steps) steps.emplace_back(json::array(step.begin(), step.end()));
  json::object variables;
  for (const auto& [name, value] : launch.variables) variables[name] = value;
  return to_json(json::object{{"steps", steps},
                              {"folder", launch.folder.string()},
                              {"variables", variables},
                              {"relayed_port", launch.relayed_port}});
}

int run_sandbox_init(const fs::path& file) {
  // Anywhere else, signalling every process would reach the user's own.
  if (getpid() != 1) throw InputError("this command is only for the inside of a sandbox");
  const Launch launch = parse_launch(read_json_object(file));
  setenv("PATH", launch.variables.at("PATH").c_str(), 1);
  // The server keeps its own files private; a job gets the usual mask.
  umask(S_IWGRP | S_IWOTH);
  Init init;
  if (launch.relayed_port != 0) start_relay(sandboxed_socket, launch.relayed_port);
  int exit_code = 0;
  for (const Step& step : launch.steps) {
    const Process process(
        {step, launch.variables, launch.folder, {{1, STDOUT_FILENO}, {2, STDERR_FILENO}}, true});
    exit_code = init.wait_for(process.id());
    if (exit_code != 0 || init.stopping()) break;
  }
  return exit_code;
}

}  // namespace clary::platform
