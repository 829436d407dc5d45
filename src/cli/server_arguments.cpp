#include "cli/arguments.h"
#include "cli/server_commands.h"
#include "platform/jobs/supervisor.h"
#include "platform/runners/launch.h"

namespace clary::cli {
namespace {

void add_server(CLI::App& app) {
  const auto options = std::make_shared<ServerOptions>();
  CLI::App& command =
      *app.add_subcommand("server", "Run SageMaker jobs and endpoints, S3, logs and metrics on this machine");
  command.footer("Example: clary server --port 7580");
  add_data_folder(command, options->data_folder);
  command.add_option("--host", options->host, "The address to listen on")->capture_default_str();
  add_number(command, "--port", options->port, 0, 65535, "0 picks a free one")->capture_default_str();
  command.callback([options] { run_server(*options); });
}

// A command whose only option is the data folder.
void add_folder_command(CLI::App& app, const std::string& name, const std::string& help,
                        std::string_view example, const std::function<void(const fs::path&)>& action) {
  const auto folder = std::make_shared<fs::path>();
  CLI::App& command = *app.add_subcommand(name, help);
  command.footer(fmt::format("Example: {}", example));
  add_data_folder(command, *folder);
  command.callback([folder, action] { action(*folder); });
}

// The subcommands of `jobs` or `endpoints`.
class ResourceCommands {
 public:
  ResourceCommands(CLI::App& group, std::string item) : group_(group), item_(std::move(item)) {
    add_data_folder(*group.require_subcommand(1), options->data_folder);
  }

  CLI::App& add(const std::string& name, const std::string& help, int most_names,
                const std::function<void(const ResourceOptions&)>& action) {
    CLI::App& command = *group_.add_subcommand(name, help);
    if (most_names > 0)
      command.add_option(item_, options->names, "Its name")
          ->required()
          ->expected(1, most_names)
          ->allow_extra_args(most_names > 1);
    add_data_folder(command, options->data_folder);
    command.footer(fmt::format("Example: clary {} {}{}", group_.get_name(), name,
                               most_names == 0  ? " --limit 5"
                               : item_ == "JOB" ? " my-job"
                                                : " sentiment"));
    command.add_flag("--json", options->as_json, "Print JSON");
    return *command.callback([given = options, action] { action(*given); });
  }

  void add_list(const std::vector<std::string>& statuses,
                const std::function<void(const ResourceOptions&)>& action) {
    CLI::App& list = add("list", "List them, newest first", 0, action);
    list.add_option("--status", options->status, "Only those with this status")
        ->transform(CLI::IsMember(statuses, CLI::ignore_case));
    add_number(list, "--limit", options->limit, 1, 1e9, "The most to list")->capture_default_str();
  }

  std::shared_ptr<ResourceOptions> options = std::make_shared<ResourceOptions>();

 private:
  CLI::App& group_;
  std::string item_;
};

void add_jobs(CLI::App& app, int& exit_code) {
  CLI::App& group = *app.add_subcommand("jobs", "List, inspect, stop and remove the server's jobs");
  ResourceCommands jobs(*group.footer("Example: clary jobs logs -f my-job"), "JOB");
  jobs.add_list({"InProgress", "Completed", "Failed", "Stopping", "Stopped"}, list_jobs);
  jobs.add("describe", "Show a job's settings, metrics and timeline", 1, describe_job);
  jobs.add("logs", "Print a job's log", 1,
           [&exit_code](const ResourceOptions& given) { exit_code = print_job_logs(given); })
      .add_flag("-f,--follow", jobs.options->follow,
                "Keep printing until the job ends; exit with 1 if it fails");
  jobs.add("stop", "Stop jobs", 100'000, stop_jobs);
  jobs.add("rm", "Delete ended jobs with their logs, metrics, models and uploaded code", 100'000, remove_jobs)
      .add_flag("--keep-artifacts", jobs.options->keep_artifacts, "Leave everything in S3");
  for (CLI::App* command : group.get_subcommands({})) {
    command->add_option("--kind", jobs.options->job_kind, "The kind of job")
        ->check(CLI::IsMember({"training", "transform", "compilation"}))
        ->capture_default_str();
  }
}

void add_endpoints(CLI::App& app) {
  CLI::App& group = *app.add_subcommand("endpoints", "List, inspect and remove the server's endpoints");
  ResourceCommands endpoints(*group.footer("Example: clary endpoints logs -f sentiment"), "ENDPOINT");
  endpoints.add_list({"Creating", "InService", "Updating", "SystemUpdating", "Failed"}, list_endpoints);
  endpoints.add("describe", "Show an endpoint's health and variants", 1, describe_endpoint);
  endpoints.add("logs", "Print an endpoint's log", 1, print_endpoint_logs)
      .add_flag("-f,--follow", endpoints.options->follow, "Keep printing");
  endpoints.add("rm", "Delete endpoints, with what `clary deploy` stored for them", 100'000,
                remove_endpoints);
}

void add_deploy(CLI::App& app) {
  const auto options = std::make_shared<DeployOptions>();
  CLI::App& command =
      *app.add_subcommand("deploy", "Put a model behind one of the server's endpoints, or update one");
  command.footer("Example: clary deploy sentiment-int8 --name sentiment");
  command
      .add_option("MODEL", options->source,
                  "A folder, a model.tar.gz here or in S3, a job's name or a Hugging Face id")
      ->required();
  command.add_option("--name", options->name,
                     "The endpoint to create or update. Default: a new one, named after the model");
  command.add_option("--image", options->image, "Default: the job's, or one that suits the model");
  command.add_option("--instance-type", options->instance_type, "Sets the threads of each instance")
      ->capture_default_str();
  add_number(command, "--instances", options->instances, 1, 64, "Copies of the model")->capture_default_str();
  command.add_option("--env", options->variables, "NAME=VALUE for the model's container")
      ->allow_extra_args(false);
  add_data_folder(command, options->data_folder);
  command.callback([options] { deploy(*options); });
}

void add_invoke(CLI::App& app) {
  const auto options = std::make_shared<InvokeOptions>();
  CLI::App& command = *app.add_subcommand(
      "invoke", "Send an endpoint each TEXT after its name, a JSON object or a file, and print the answer");
  command.footer("Example: clary invoke sentiment \"Fits well and looks great\"");
  command.add_option("ENDPOINT", options->endpoint, "Its name")->required();
  command.allow_extras();
  command.add_option("--input", options->file, "A file with the request's body; - is standard input");
  command.add_option("--content-type", options->content_type, "Default: by the file's suffix, or JSON");
  command.add_option("--accept", options->accept, "The type of answer to ask for");
  command.add_option("--variant", options->variant, "Default: chosen by weight");
  add_data_folder(command, options->data_folder);
  command.callback([options, &command] {
    options->texts = texts_after_options(command);
    invoke(*options);
  });
}

// The server starts these itself; an empty group hides them from the help.
void add_internal_commands(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<std::vector<std::string>>();
  CLI::App& supervise = *app.add_subcommand("supervise")->group("");
  supervise.add_option("FOLDER_KIND_NAME_ID_CORES", *arguments)->required()->expected(5);
  supervise.callback([arguments] {
    platform::Platform platform{platform::DataFolder(arguments->at(0))};
    platform::supervise(platform, platform::job_kind(arguments->at(1)), arguments->at(2),
                        std::stoll(arguments->at(3)), std::stoi(arguments->at(4)));
  });
  CLI::App& init = *app.add_subcommand("sandbox-init")->group("");
  init.add_option("FILE", *arguments)->required()->expected(1);
  init.callback([arguments, &exit_code] { exit_code = platform::run_sandbox_init(arguments->at(0)); });
}

}  // namespace

void add_server_commands(CLI::App& app, int& exit_code) {
  add_server(app);
  add_folder_command(app, "env", "Print the shell settings that point AWS clients at the server",
                     "eval \"$(clary env)\"", print_environment);
  add_folder_command(app, "console", "Print a link that signs a browser in to the server's pages",
                     "xdg-open \"$(clary console)\"", print_console_link);
  add_jobs(app, exit_code);
  add_deploy(app);
  add_endpoints(app);
  add_invoke(app);
  add_folder_command(app, "doctor", "Check this machine, and say how to mend what is wrong", "clary doctor",
                     [&exit_code](const fs::path& folder) { exit_code = examine_machine(folder); });
  add_internal_commands(app, exit_code);
}

}  // namespace clary::cli
