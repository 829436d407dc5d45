#include "cli/arguments.h"
#include "cli/server_commands.h"
#include "platform/jobs/supervisor.h"
#include "platform/runners/launch.h"

namespace clary::cli {
namespace {

void add_data_folder(CLI::App& command, fs::path& folder) {
  command.add_option("--data-dir", folder,
                     "The server's folder. Default: CLARY_DATA_DIR, or ~/.local/share/clary");
}

void add_server(CLI::App& app) {
  const auto options = std::make_shared<ServerOptions>();
  CLI::App& command =
      *app.add_subcommand("server", "Run SageMaker training jobs, S3, logs and metrics on this machine");
  command.footer("Example: clary server --port 7580");
  add_data_folder(command, options->data_folder);
  command.add_option("--host", options->host, "The address to listen on")->capture_default_str();
  add_number(command, "--port", options->port, 0, 65535, "0 picks a free one")->capture_default_str();
  command.callback([options] { run_server(*options); });
}

void add_env(CLI::App& app) {
  const auto folder = std::make_shared<fs::path>();
  CLI::App& command =
      *app.add_subcommand("env", "Print the shell settings that point AWS clients at the server");
  command.footer("Example: eval \"$(clary env)\"");
  add_data_folder(command, *folder);
  command.callback([folder] { print_environment(*folder); });
}

void add_jobs(CLI::App& app, int& exit_code) {
  const auto options = std::make_shared<JobsOptions>();
  CLI::App& jobs = *app.add_subcommand("jobs", "List, inspect, stop and remove the server's jobs");
  jobs.footer("Example: clary jobs logs -f my-job")->require_subcommand(1);
  add_data_folder(jobs, options->data_folder);
  const auto add = [&](const std::string& name, const std::string& help, int most_names,
                       const std::function<void(const JobsOptions&)>& action) -> CLI::App& {
    CLI::App& command = *jobs.add_subcommand(name, help);
    if (most_names > 0)
      command.add_option("JOB", options->names, "A job's name")
          ->required()
          ->expected(1, most_names)
          ->allow_extra_args(most_names > 1);
    add_data_folder(command, options->data_folder);
    command.add_flag("--json", options->as_json, "Print JSON");
    return *command.callback([options, action] { action(*options); });
  };
  CLI::App& list = add("list", "List jobs, newest first", 0, list_jobs);
  list.add_option("--status", options->status, "Only jobs with this status")
      ->transform(
          CLI::IsMember({"InProgress", "Completed", "Failed", "Stopping", "Stopped"}, CLI::ignore_case));
  add_number(list, "--limit", options->limit, 1, 1e9, "The most jobs to list")->capture_default_str();
  add("describe", "Show a job's settings, metrics and timeline", 1, describe_job);
  add("logs", "Print a job's log", 1, [&exit_code](const JobsOptions& given) {
    exit_code = print_job_logs(given);
  }).add_flag("-f,--follow", options->follow, "Keep printing until the job ends; exit with 1 if it fails");
  add("stop", "Stop jobs", 100'000, stop_jobs);
  add("rm", "Delete ended jobs with their logs, metrics, models and uploaded code", 100'000, remove_jobs)
      .add_flag("--keep-artifacts", options->keep_artifacts, "Leave everything in S3");
}

// The server starts these itself; an empty group hides them from the help.
void add_internal_commands(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<std::vector<std::string>>();
  CLI::App& supervise = *app.add_subcommand("supervise")->group("");
  supervise.add_option("FOLDER_NAME_ID_CORES", *arguments)->required()->expected(4);
  supervise.callback([arguments] {
    platform::Platform platform{platform::DataFolder(arguments->at(0))};
    platform::supervise(platform, arguments->at(1), std::stoll(arguments->at(2)),
                        std::stoi(arguments->at(3)));
  });
  CLI::App& init = *app.add_subcommand("sandbox-init")->group("");
  init.add_option("FILE", *arguments)->required()->expected(1);
  init.callback([arguments, &exit_code] { exit_code = platform::run_sandbox_init(arguments->at(0)); });
}

}  // namespace

void add_server_commands(CLI::App& app, int& exit_code) {
  add_server(app);
  add_env(app);
  add_jobs(app, exit_code);
  add_internal_commands(app, exit_code);
}

}  // namespace clary::cli
