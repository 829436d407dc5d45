#include <sys/resource.h>
#include <unistd.h>

#include "base/machine.h"
#include "base/unicode.h"
#include "cli/server_commands.h"
#include "cli/terminal.h"
#include "kernels/kernels.h"
#include "models/hub_client.h"
#include "platform/data_folder.h"
#include "platform/runners/network.h"
#include "platform/settings.h"

namespace clary::cli {
namespace {

// A check returns what it found, or throws what is wrong.
struct Check {
  std::string_view name;
  std::function<std::string()> run;
  std::string_view remedy;
  // Whether a fault only costs speed or a rarely used feature.
  bool is_minor = false;
};

std::string processor() {
  const kernels::Kernels& chosen = kernels::cpu_kernels();
  return fmt::format("{}, {} threads; models that are not compiled run in {}", chosen.name,
                     kernels::cpu_threads(), chosen.has_bf16 ? "bf16" : "fp32");
}

std::string memory() {
  const double gigabytes = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 1e9;
  if (gigabytes < 3) throw Error("{:.1f} GB, and fine-tuning BERT-base takes 2", gigabytes);
  return fmt::format("{:.0f} GB", gigabytes);
}

std::string huge_pages() {
  if (read_file("/sys/kernel/mm/transparent_hugepage/enabled").find("[never]") != std::string::npos)
    throw Error("they are off, which slows the engine");
  return "on";
}

std::string open_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (files.rlim_max < 8192)
    throw Error("at most {}, too few for the server's 4,096 connections", files.rlim_max);
  return fmt::format("up to {}", files.rlim_max);
}

std::string storage(const platform::DataFolder& folder) {
  fs::path existing = folder.path();
  while (!fs::exists(existing)) existing = existing.parent_path();
  if (!fs::is_directory(existing)) throw Error("{} is not a folder", existing.string());
  if (access(existing.c_str(), W_OK) != 0) throw Error("{} cannot be written", existing.string());
  const double gigabytes = static_cast<double>(fs::space(existing).available) / 1e9;
  if (gigabytes < 2) throw Error("{} has only {:.1f} GB free", folder.path().string(), gigabytes);
  return fmt::format("{}, with {:.0f} GB free", folder.path().string(), gigabytes);
}

std::string settings(const platform::DataFolder& folder) {
  platform::read_settings(folder.settings_file());
  return fs::exists(folder.settings_file()) ? folder.settings_file().string() : "the defaults";
}

std::string isolation() {
  output_of({.arguments = {"bwrap", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--ro-bind", "/", "/",
                           "--proc", "/proc", "true"}});
  return "bubblewrap can start a sandbox";
}

std::string private_networks() {
  const platform::JobNetwork network(platform::JobNetwork::Kind::routed, 2);
  return "jobs can have several instances";
}

std::string python() {
  return output_of(
      {.arguments = {"python3", "-c",
                     "import ensurepip, sys; print(sys.version.split()[0], 'at', sys.executable)"}});
}

std::string hub() {
  const models::HubSettings hub = models::HubSettings::from_environment();
  if (hub.offline) return fmt::format("offline, with the models in {}", hub.cache_root.string());
  models::HubClient(hub, "google-bert/bert-base-uncased", true).look_up("main", "config.json");
  return fmt::format("{} answers; models go to {}", hub.endpoint, hub.cache_root.string());
}

}  // namespace

int examine_machine(const fs::path& data_folder) {
  const platform::DataFolder folder(data_folder);
  const std::vector<Check> checks{
      {"processor", processor, "unset CLARY_ISA and CLARY_THREADS, or use a CPU with AVX2"},
      {"memory", memory, "use a smaller model, such as sentence-transformers/all-MiniLM-L6-v2", true},
      {"huge pages", huge_pages, "echo madvise | sudo tee /sys/kernel/mm/transparent_hugepage/enabled", true},
      {"open files", open_files, "raise the hard limit, as with LimitNOFILE=65536 in a systemd unit", true},
      {"data folder", [&] { return storage(folder); }, "choose another with --data-dir, or free some space"},
      {"settings", [&] { return settings(folder); }, "correct the file, or delete it for the defaults"},
      {"isolation", isolation,
       "sudo apt-get install bubblewrap, and allow user namespaces; a container needs --privileged"},
      {"job networks", private_networks,
       "sudo apt-get install iproute2 slirp4netns, and let this user open /dev/net/tun", true},
      {"python", python, "sudo apt-get install python3-venv; the engine itself needs no Python", true},
      {"model hub", hub,
       "check HF_ENDPOINT, HF_TOKEN and https_proxy, or set HF_HUB_OFFLINE=1 and use folders", true}};
  int exit_code = 0;
  for (const Check& check : checks) {
    const auto print = [&](std::string_view mark, std::string_view text) {
      text = trim(text);
      print_line(
          fmt::format("{:<8} {:<13} {}", mark, check.name, printable(text.substr(text.rfind('\n') + 1))));
    };
    try {
      print("ok", check.run());
    } catch (const std::exception& error) {
      print(check.is_minor ? "warning" : "problem", to_valid_utf8(error.what()));
      print_line(fmt::format("{:<22} remedy: {}", "", check.remedy));
      if (!check.is_minor) exit_code = 1;
    }
  }
  return exit_code;
}

}  // namespace clary::cli
