#include "cli/engine_arguments.h"

namespace clary::cli {
namespace {

void add_python_options(CLI::App& command, ServeOptions& options) {
  serve::LoadOptions& loading = options.loading;
  add_choice(command, "--toolkit", loading.toolkit,
             {{"none", serve::Toolkit::none},
              {"huggingface", serve::Toolkit::huggingface},
              {"pytorch", serve::Toolkit::pytorch}},
             "Whose defaults apply; none is the engine alone. Default: by the model's files");
  command.add_option("--python", options.python,
                     "An interpreter or its environment. Default: python on the PATH");
  command.add_flag("--no-python", options.no_python, "Exit with code 4 if a model needs Python");
  add_number(command, "--workers", loading.workers, 1, serve::max_workers,
             "For each model in Python. Default: one for each core, up to 8")
      ->envname("SAGEMAKER_MODEL_SERVER_WORKERS");
  add_number(command, "--timeout", loading.timeout_seconds, 0.01, 1e6, "Seconds for a handler to answer")
      ->envname("SAGEMAKER_MODEL_SERVER_TIMEOUT")
      ->capture_default_str();
  add_number(command, "--startup-timeout", loading.startup_timeout_seconds, 0.01, 1e6,
             "Seconds for a handler to load")
      ->envname("SAGEMAKER_STARTUP_TIMEOUT")
      ->capture_default_str();
}

void add_torchserve_options(CLI::App& command, ServeOptions& options) {
  CLI::Option* store = command.add_option("--model-store", options.model_store,
                                          "A folder of models; MODEL is then [NAME=]ENTRY in it, or all");
  CLI::Option* management = add_number(command, "--management-port", options.management_port, 0, 65535,
                                       "Opens TorchServe's management API")
                                ->needs(store);
  command.add_option("--management-host", options.management_host, "The address for that API")
      ->needs(management)
      ->capture_default_str();
  command.add_option("--key-file", options.key_file, "Where to put that API's token")
      ->needs(management)
      ->capture_default_str();
  add_number(command, "--metrics-port", options.metrics_port, 0, 65535, "Opens a port with only /metrics");
}

}  // namespace

void add_serve_command(CLI::App& app) {
  const auto options = std::make_shared<ServeOptions>();
  CLI::App& command = *app.add_subcommand("serve", "Answer POST /invocations over HTTP");
  command.footer("Example: clary serve sentiment-int8 --port 8080");
  command.add_option("MODEL,--models", options->models,
                     "Folders, archives or Hugging Face ids; the first is the default. In a container, none");
  CLI::Option* host = command.add_option("--host", options->host,
                                         "The address to listen on. Default: 127.0.0.1; in a container, all");
  CLI::Option* port =
      add_number(command, "--port", options->port, 0, 65535, "Default: 8080; 0 picks a free one");
  command.add_option("--socket", options->socket_path, "A Unix socket to listen on instead")
      ->excludes(host, port);
  command
      .add_option("--task", options->loading.task, "As Hugging Face names it. Default: by the model's files")
      ->envname("HF_TASK");
  add_precision(command, options->loading.precision);
  add_number(command, "--batch-tokens", options->batching.batch_tokens, 1, 32768,
             "The most tokens in a batch")
      ->capture_default_str();
  add_number(command, "--max-queue", options->batching.max_jobs, 1, 1e9, "Requests beyond this many get 429")
      ->capture_default_str();
  add_number(command, "--max-body-bytes", options->max_body_bytes, 1, 1 << 27,
             "Larger requests get 413. Default: 6 MiB");
  add_python_options(command, *options);
  add_torchserve_options(command, *options);
  command.callback([options] { serve(*options); });
}

}  // namespace clary::cli
