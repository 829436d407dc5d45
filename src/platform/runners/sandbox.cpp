#include "platform/runners/sandbox.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace clary::platform {
namespace {

constexpr const char* launch_file = "/run/clary/launch.json";

bool lies_under(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::vector<fs::path> system_folders() {
  std::vector<fs::path> folders{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/sys", "/nix"};
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/opt", ignored)) {
    if (entry.path() != "/opt/ml") folders.push_back(entry);
  }
  std::erase_if(folders, [&](const fs::path& folder) { return !fs::exists(folder, ignored); });
  return folders;
}

std::vector<Mount> own_mounts(const SandboxPlan& plan, const JobNetwork& network) {
  std::vector<Mount> mounts{{own_executable(), sandboxed_clary}};
  // A wheel keeps the libraries there.
  if (const fs::path libraries = own_executable().parent_path().parent_path() / "lib/clary";
      fs::is_directory(libraries))
    mounts.push_back({libraries, fs::path(sandboxed_clary).parent_path().parent_path() / "lib/clary"});
  for (const auto& [target, source] : private_folders(plan.folder)) {
    fs::create_directories(source);
    mounts.push_back({source, target, true});
  }
  // These two are often links into /run, which the job does not see.
  const auto add_file = [&](const fs::path& target, const std::string& contents) {
    write_scratch_file(plan.folder / target.filename(), contents);
    mounts.push_back({plan.folder / target.filename(), fs::weakly_canonical(target)});
  };
  std::string hosts;
  for (size_t host = 0; host < plan.host_names.size(); ++host)
    hosts += fmt::format("{} {}\n", network.address_of(static_cast<int>(host)), plan.host_names[host]);
  add_file("/etc/hosts", hosts + read_file("/etc/hosts"));
  if (fs::exists("/etc/resolv.conf"))
    add_file("/etc/resolv.conf",
             network.is_private() ? network.resolv_conf() : read_file("/etc/resolv.conf"));
  add_file(launch_file, serialize(plan.launch));
  return mounts;
}

std::vector<std::string> command_for(const SandboxPlan& plan, const JobNetwork& network) {
  const std::optional<fs::path> bubblewrap = find_program("bwrap");
  if (!bubblewrap) throw Error("jobs need bubblewrap; install it with `sudo apt-get install bubblewrap`");
  std::vector<std::string> command = network.entry_command(plan.host);
  const auto add = [&](std::initializer_list<std::string> arguments) {
    command.insert(command.end(), arguments);
  };
  add({*bubblewrap, "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--unshare-pid", "--as-pid-1",
       "--unshare-ipc", "--unshare-uts", "--hostname", plan.host_names.at(plan.host), "--proc", "/proc",
       "--dev", "/dev"});
  // The network's namespace calls the user root; the job gets the real number back.
  if (network.is_private())
    add({"--unshare-user", "--uid", std::to_string(getuid()), "--gid", std::to_string(getgid())});
  for (const fs::path& folder : system_folders()) {
    fs::is_symlink(folder) ? add({"--symlink", fs::read_symlink(folder), folder})
                           : add({"--ro-bind", folder, folder});
    for (const fs::path& hidden : plan.hidden) {
      if (lies_under(hidden, folder) && fs::is_directory(hidden)) add({"--tmpfs", hidden});
    }
  }
  std::vector<Mount> mounts = own_mounts(plan, network);
  mounts.insert(mounts.end(), plan.mounts.begin(), plan.mounts.end());
  for (const Mount& mount : mounts)
    add({mount.writable ? "--bind" : "--ro-bind", mount.source, mount.target});
  add({"--chdir", "/", sandboxed_clary, "sandbox-init", launch_file});
  return command;
}

}  // namespace

std::map<fs::path, fs::path> private_folders(const fs::path& scratch) {
  return {{"/opt/ml", scratch / "ml"},
          {"/tmp", scratch / "tmp"},
          {"/var/tmp", scratch / "tmp"},
          {sandboxed_home, scratch / "home"}};
}

Sandbox::Sandbox(const SandboxPlan& plan, const JobNetwork& network) {
  // Roomy, so that a talkative job does not wait while its earlier lines are stored.
  fcntl(output(), F_SETPIPE_SZ, 1 << 20);
  fcntl(output(), F_SETFL, O_NONBLOCK);
  process_.emplace(Command{
      .arguments = command_for(plan, network),
      .variables = Variables(),
      .descriptors = {{0, control_.reader.get()}, {1, output_.writer.get()}, {2, output_.writer.get()}}});
  output_.writer = Descriptor();
}

void Sandbox::terminate() {
  // This end keeps the pipe's reader open too, so the write cannot raise SIGPIPE.
  if (control_.writer && write(control_.writer.get(), "t", 1) != 1) kill();
}

}  // namespace clary::platform
