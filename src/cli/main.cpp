
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/log.h"
#include "cli/arguments.h"
#include "cli/assistance.h"
#include "cli/container_arguments.h"
#include "compile/compile.h"
#include "serve/load_options.h"

namespace clary::cli {
namespace {

enum ExitCode { success = 0, failure = 1, bad_input = 2, check_failed = 3, needs_python = 4 };

std::string version() {
  std::string names;
  for (const kernels::Kernels& table : kernels::runnable_cpu_kernels())
    names.append(names.empty() ? "" : ", ").append(table.name);
  return fmt::format("clary {}\ninstruction sets: {}", CLARY_VERSION, names);
}

int run(int argc, char** argv) {
  CLI::App app(
      "Clary runs SageMaker training jobs on your own machine, and fine-tunes, compiles and serves "
      "BERT-family models.",
      "clary");
  app.set_version_flag("--version", version);
  app.require_subcommand(0, 1);
  int exit_code = success;
  add_engine_commands(app, exit_code);
  add_server_commands(app, exit_code);
  add_debug_commands(app, exit_code);
  add_completion(app);
  app.failure_message([](const CLI::App* whole, const CLI::Error& error) {
    return suggestions_for(*whole) + CLI::FailureMessage::simple(whole, error);
  });
  app.footer(
      "Example: clary train --help\n\nExit codes: 0 done; 1 failed; 2 bad input or options; 3 a compiled "
      "model failed its check; 4 the model needs Python; 128 plus a signal, stopped.");
  std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments == std::vector<std::string>{"train"}) {
    if (std::vector<std::string> implied = container_train_arguments(); !implied.empty())
      arguments = std::move(implied);
  }
  const auto takes_any = [&](CLI::App* command) {
    return command->get_allow_extras() && command->check_name(arguments[0]);
  };
  if (const auto separator = std::ranges::find(arguments, "--");
      separator != arguments.end() &&
      !app.get_subcommands(std::function<bool(CLI::App*)>(takes_any)).empty()) {
    literal_arguments.assign(separator + 1, arguments.end());
    arguments.erase(separator, arguments.end());
  }
  // CLI11 takes them from the back.
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? success : bad_input;
  }
  if (app.get_subcommands().empty()) {
    log::info("{}", app.help());
    return bad_input;
  }
  if (std::fflush(stdout) != 0) throw Error("cannot write the output: {}", std::strerror(errno));
  return exit_code;
}

int report(const std::exception& error, ExitCode code) {
  log::write_line(std::string("error: ") + error.what());
  return code;
}

}  // namespace
}  // namespace clary::cli

int main(int argc, char** argv) {
  using namespace clary;
  // A file size limit then fails the write, as a full disk does, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return cli::run(argc, argv);
  } catch (const serve::PythonNeeded& reason) {
    log::write_line(reason.what());
    return cli::needs_python;
  } catch (const InputError& error) {
    return cli::report(error, cli::bad_input);
  } catch (const compile::CheckFailed& error) {
    return cli::report(error, cli::check_failed);
  } catch (const std::exception& error) {
    return cli::report(error, cli::failure);
  }
}
