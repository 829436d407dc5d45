#include "cli/arguments.h"
#include "cli/debug_commands.h"
#include "debug/capture_stream.h"
#include "debug/monitor.h"

namespace clary::cli {
namespace {

void add_debug(CLI::App& app, int& exit_code) {
  const auto options = std::make_shared<DebugOptions>();
  CLI::App& command =
      *app.add_subcommand("debug", "Run the training COMMAND after --, and find what is wrong with the run");
  command.footer("Example: clary debug --output run-1 -- python train.py");
  command.add_option("--output", options->output, "A new folder for the tensors, the profile and the report")
      ->required();
  command.add_option("--rule", options->rules, "NAME or NAME:key=value,... Default: the usual checks")
      ->allow_extra_args(false);
  command
      .add_option("--collection", options->collections, "Tensors to save, such as weights:save_interval=100")
      ->allow_extra_args(false);
  command.add_option("--profile-steps", options->profiled_steps,
                     "FIRST:COUNT, the steps whose operators are timed");
  command.add_flag("--json", options->as_json,
                   "Print the findings as JSON, and the command's output to standard error");
  command.allow_extras();
  command.callback([options, &command, &exit_code] {
    options->command = literal_arguments;
    if (options->command.empty() || !command.remaining().empty())
      throw InputError("give the command after --, as in: clary debug --output run-1 -- python train.py");
    exit_code = run_debugged(*options);
  });
}

void add_report(CLI::App& app) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App& command = *app.add_subcommand("report", "Write a run's findings and profile as one web page");
  command.footer("Example: clary report my-job");
  command.add_option("RUN", options->source, "A training job's name, or a folder of `clary debug`")
      ->required();
  command.add_option("--output", options->output,
                     "Default: JOB-report.html, or profiler-report.html in the folder");
  add_data_folder(command, options->data_folder);
  command.callback([options] { write_report(*options); });
}

}  // namespace

void add_debug_commands(CLI::App& app, int& exit_code) {
  add_debug(app, exit_code);
  add_report(app);
  // Clary starts these itself; an empty group hides them from the help.
  for (const auto& [name, body] :
       {std::pair("capture", &debug::serve_capture), {"monitor", &debug::run_monitor}}) {
    const auto file = std::make_shared<std::string>();
    CLI::App& command = *app.add_subcommand(name)->group("");
    command.add_option("SETTINGS", *file)->required();
    command.callback([file, run = body] { run(*file); });
  }
}

}  // namespace clary::cli
