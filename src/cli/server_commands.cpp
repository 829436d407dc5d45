#include "cli/server_commands.h"

#include <sys/resource.h>

#include <thread>

#include "api/api_server.h"
#include "base/log.h"
#include "base/progress.h"
#include "cli/terminal.h"
#include "console/console.h"
#include "console/passes.h"
#include "platform/client_setup.h"
#include "platform/debugging/debug_spec.h"
#include "platform/endpoints/endpoints.h"
#include "platform/jobs/reconciler.h"

namespace clary::cli {
namespace {

using namespace std::chrono_literals;

std::string shell_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return quoted + "'";
}

bool server_is_ready(const platform::DataFolder& folder) {
  return fs::exists(folder.ready_lock()) && !lock_file(folder.ready_lock(), false);
}

std::string await_server(const platform::DataFolder& folder) {
  // For `clary server & eval "$(clary env)"`.
  for (const Stopwatch waiting; !server_is_ready(folder) && waiting.seconds() < 3;)
    std::this_thread::sleep_for(20ms);
  std::string endpoint = folder.endpoint();
  if (!server_is_ready(folder)) log::warning("the server is not running; start it with `clary server`");
  return endpoint;
}

}  // namespace

void run_server(const ServerOptions& options) {
  const StopSignals signals;
  const platform::DataFolder folder(options.data_folder);

  const Descriptor lock = folder.claim();
  platform::Platform platform(folder);
  for (const platform::Kind& kind : platform::kinds::jobs) platform.logs.create_group(kind.log_group());
  platform.logs.create_group(platform::rule_log_group);
  platform::install_client_files(folder.client_files());
  folder.reserve_space();
  // Now, before an upgrade can replace the file.
  own_executable();
  // Each transfer holds files as well as a socket, and the usual soft limit is 1024.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &files);

  platform::Ledger ledger;
  platform::Endpoints endpoints(platform, ledger);
  // It starts once jobs can be told the endpoint, and is woken only after that.
  std::optional<platform::Reconciler> reconciler;
  const std::vector services{api::sagemaker_service([&] { reconciler->wake(); }, endpoints),
                             api::logs_service(), api::cloudwatch_service(), api::sts_service(),
                             api::iam_service()};
  console::Console console(platform, endpoints, services);
  api::ApiServer server(platform, {.host = options.host,
                                   .port = options.port,
                                   .owner = folder.owner_keys(),
                                   .job_secret =
                                       [&](const std::string& key) {
                                         const std::optional<std::string> secret =
                                             platform.jobs.secret_of_running(key);
                                         return secret ? secret : endpoints.secret_of_running(key);
                                       },
                                   .services = services,
                                   .endpoints = endpoints,
                                   .pages = [&](const net::Request& head) { return console.admit(head); }});
  const bool listens_everywhere = options.host == "0.0.0.0" || options.host == "::";
  folder.set_endpoint(url_of(listens_everywhere ? "127.0.0.1" : options.host, server.port()));
  reconciler.emplace(platform, ledger);
  endpoints.resume();
  server.start();
  const Descriptor ready = lock_file(folder.ready_lock(), true);
  if (!find_program("bwrap"))
    log::warning("jobs need bubblewrap; install it with `sudo apt-get install bubblewrap`");
  log::info("data is in {}", folder.path().string());
  log::info("listening on {}", url_of(options.host, server.port()));
  log::info("point AWS clients here with: eval \"$(clary env{})\"",
            options.data_folder.empty() ? "" : " --data-dir " + shell_quoted(folder.path().string()));
  log::info("the console is at {}", console::sign_in_link(folder.owner_keys(), folder.endpoint()));
  signals.wait();
  log::info("stopping; running jobs carry on, and endpoints come back with the server");
  server.drain();
}

void print_console_link(const fs::path& data_folder) {
  const platform::DataFolder folder(data_folder);
  const std::string endpoint = await_server(folder);
  print_line(console::sign_in_link(folder.owner_keys(), endpoint));
}

void print_environment(const fs::path& data_folder) {
  const platform::DataFolder folder(data_folder);
  const std::string endpoint = await_server(folder);
  const Variables before = current_variables();
  Variables after = before;
  Variables set_here;
  platform::point_clients_at(endpoint, folder.owner_keys(), folder.client_files(), after);
  platform::point_clients_at(endpoint, folder.owner_keys(), folder.client_files(), set_here);
  for (const auto& [name, value] : before) {
    if (!after.contains(name)) print_line(fmt::format("unset {}", shell_quoted(name)));
  }
  for (const auto& [name, value] : set_here)
    print_line(fmt::format("export {}={}", name, shell_quoted(after.at(name))));
  if (!data_folder.empty()) print_line("export CLARY_DATA_DIR=" + shell_quoted(folder.path().string()));
}

}  // namespace clary::cli
