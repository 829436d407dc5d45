#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/process.h"
#include "base/unicode.h"
#include "cli/debug_commands.h"
#include "cli/terminal.h"
#include "debug/monitor.h"
#include "debug/profiler/timeline.h"
#include "debug/trial_writer.h"
#include "platform/client_setup.h"

namespace clary::cli {
namespace {

using debug::Verdict;

volatile std::sig_atomic_t pending_signal = 0;

// A value may have commas of its own, as in collection_names=weights,gradients.
debug::RuleConfig parse_named(const std::string& text) {
  const size_t colon = text.find(':');
  debug::RuleConfig config{text.substr(0, colon), text.substr(0, colon)};
  std::string* value = nullptr;
  for (size_t start = colon; start != std::string::npos;) {
    const size_t end = text.find(',', ++start);
    const std::string part = text.substr(start, end - start);
    const size_t equals = part.find('=');
    if (equals == std::string::npos && value == nullptr)
      throw InputError("{} must be NAME or NAME:key=value,...", text);
    equals == std::string::npos
        ? void(*value += "," + part)
        : void(value = &(config.parameters[part.substr(0, equals)] = part.substr(equals + 1)));
    start = end;
  }
  return config;
}

json::object profiler_config(const std::string& steps) {
  if (steps.empty()) return {};
  int first = 0;
  int count = 1;
  if (steps.find_first_not_of("0123456789:") != std::string::npos || steps.size() > 12 ||
      std::sscanf(steps.c_str(), "%9d:%9d", &first, &count) < 1)
    throw InputError("--profile-steps takes FIRST:COUNT, such as 10:3");
  return {{"ProfilingParameters",
           json::object{{"DetailedProfilingConfig",
                         fmt::format(R"({{"StartStep": {}, "NumSteps": {}}})", first, count)}}}};
}

debug::Settings settings_for(const DebugOptions& options, const fs::path& folder) {
  debug::Settings settings{.profiler = profiler_config(options.profiled_steps),
                           .tensors = folder / "debug-output",
                           .traces = folder / "profiler-output",
                           .samples = folder / "profiler-output/system",
                           .reports = {folder},
                           .name = folder.filename()};
  for (const std::string& text : options.rules) {
    const std::vector<debug::RuleConfig> rules =
        text == debug::all_checks ? debug::default_rules() : std::vector{parse_named(text)};
    settings.rules.insert(settings.rules.end(), rules.begin(), rules.end());
  }
  if (options.rules.empty()) {
    settings.rules = debug::default_rules();
    settings.rules.push_back({"Dataloader", "Dataloader"});
  }
  json::array& collections = settings.hook["CollectionConfigurations"].emplace_array();
  for (const std::string& text : options.collections) {
    const debug::RuleConfig named = parse_named(text);
    json::object parameters;
    for (const auto& [name, value] : named.parameters) parameters[name] = value;
    collections.emplace_back(
        json::object{{"CollectionName", named.name}, {"CollectionParameters", parameters}});
  }
  std::string command;
  for (const std::string& word : options.command) command += (command.empty() ? "" : " ") + word;
  settings.facts = {{"Command", to_valid_utf8(command.substr(0, 1000))}};
  debug::check_profiler_config(*settings.profiler);
  for (const debug::RuleConfig& rule : settings.rules) {
    if (debug::is_profiler_rule(rule.rule)) debug::check_profiler_rule(rule);
  }
  for (const std::string& note : debug::Plan(settings).notes) log::warning("{}", note);
  return settings;
}

// It warns of each issue as it is found.
int watch(Process& process, debug::Monitor& monitor, const debug::Settings& settings) {
  std::vector<bool> warned(settings.rules.size());
  for (bool is_watching = true;;) {
    auto pause = std::chrono::milliseconds(250);
    try {
      if (is_watching) pause = monitor.update(false);
    } catch (const std::exception& error) {
      log::warning("the debugger has stopped watching: {}", error.what());
      is_watching = false;
    }
    const std::vector<Verdict> verdicts = monitor.verdicts();
    for (size_t index = 0; index < verdicts.size(); ++index) {
      if (verdicts[index].status != Verdict::Status::issues_found || warned[index]) continue;
      warned[index] = true;
      log::warning("{}: {}", settings.rules[index].name, printable(verdict_line(verdicts[index])));
    }
    for (const Stopwatch waiting; waiting.seconds() * 1000 < static_cast<double>(pause.count());
         std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
      if (const int signal = std::exchange(pending_signal, 0)) kill(-process.id(), signal);
      if (const std::optional<int> exit_code = process.poll()) return *exit_code;
    }
  }
}

void conclude(debug::Monitor& monitor, const debug::Settings& settings, const DebugOptions& options) {
  // A writer whose script was killed is still saving its last step.
  if (const fs::path lock = settings.tensors / debug::capture_lock_name; fs::exists(lock)) {
    for (const Stopwatch waiting; !lock_file(lock, false) && waiting.seconds() < 5;)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  write_scratch_file(settings.tensors / debug::end_marker_name, "");
  monitor.update(true);
  json::array findings;
  std::vector<std::vector<std::string>> rows;
  for (const Verdict& verdict : monitor.verdicts()) {
    const std::string& name = settings.rules[findings.size()].name;
    findings.emplace_back(debug::stored_form(verdict)).as_object()["name"] = name;
    rows.push_back({name, verdict_line(verdict)});
  }
  write_file(settings.tensors.parent_path() / findings_name, to_indented_json(findings));
  options.as_json ? print_line(to_json(findings)) : print_table(rows);
  log::info("the report is {}", (options.output / "profiler-report.html").string());
}

}  // namespace

int run_debugged(const DebugOptions& options) {
  const fs::path folder = fs::weakly_canonical(fs::absolute(options.output) / ".").lexically_normal();
  debug::Settings settings = settings_for(options, folder.has_filename() ? folder : folder.parent_path());
  if (fs::exists(settings.tensors))
    throw InputError("{} holds another run; choose another --output, or delete it", options.output.string());
  if (!find_program(options.command.at(0)))
    throw InputError("{} is not installed, or not on the PATH", options.command[0]);
  const HeldFolder held(folder);
  fs::create_directories(settings.tensors);
  debug::write_settings(settings, folder / run_settings_name);
  const TemporaryDirectory python;
  platform::install_client_files(python.path());
  Variables variables = current_variables();
  platform::prepend_entry(variables["PYTHONPATH"], python.path());
  variables[debug::settings_variable] = folder / run_settings_name;
  variables[debug::program_variable] = own_executable();

  // The command has a process group of its own, which the terminal neither signals nor lets read.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    std::signal(signal, [](int number) { pending_signal = number; });
  Command command{options.command,
                  variables,
                  {},
                  {{1, options.as_json ? STDERR_FILENO : STDOUT_FILENO}, {2, STDERR_FILENO}}};
  if (isatty(STDIN_FILENO) == 0) command.descriptors[0] = STDIN_FILENO;
  Process process(command);
  settings.hosts = {{"algo-1", process.id(), usable_cores()}};
  debug::Monitor monitor(settings);
  const int exit_code = watch(process, monitor, settings);

  // The exit code is the command's, even if the disk is full or the folder has gone.
  try {
    conclude(monitor, settings, options);
  } catch (const std::exception& error) {
    log::warning("the debugger could not finish: {}", error.what());
  }
  return exit_code;
}

}  // namespace clary::cli
