#include "platform/runners/network.h"

#include <netinet/in.h>
#include <re2/re2.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/error.h"

namespace clary::platform {
namespace {

// slirp4netns's fixed addresses.
constexpr const char* gateway = "10.0.2.2";
constexpr const char* name_server = "10.0.2.3";
constexpr int mtu = 65520;

std::vector<std::string> inside(pid_t holder, std::initializer_list<std::string> command) {
  std::vector<std::string> arguments{"nsenter", "--target", std::to_string(holder),
                                     "--user",  "--net",    "--preserve-credentials"};
  arguments.insert(arguments.end(), command);
  return arguments;
}

void configure(pid_t holder, const std::string& commands) {
  const Descriptor script(memfd_create("ip-commands", MFD_CLOEXEC));
  if (pwrite(script.get(), commands.data(), commands.size(), 0) != std::ssize(commands))
    throw Error("out of memory");
  const fs::path ip = find_program("ip").value_or("/sbin/ip");
  output_of({.arguments = inside(holder, {ip, "-batch", "-"}), .descriptors = {{0, script.get()}}});
}

// Starts a helper that writes to descriptor 3 when it is ready, and to 2 why it is not.
const Process& start_helper(std::list<Process>& helpers, std::vector<std::string> arguments,
                            const Descriptor& lifeline) {
  Pipe ready;
  const Descriptor errors(memfd_create("errors", MFD_CLOEXEC));
  const Process& helper = helpers.emplace_back(
      Command{.arguments = arguments,
              .descriptors = {{0, lifeline.get()}, {2, errors.get()}, {3, ready.writer.get()}}});
  ready.writer = Descriptor();
  std::array<char, 512> text{};
  if (TEMP_FAILURE_RETRY(read(ready.reader.get(), text.data(), 1)) == 1) return helper;
  const ssize_t size = pread(errors.get(), text.data(), text.size(), 0);
  throw Error("{} failed: {}", arguments[0], std::string_view(text.data(), std::max<ssize_t>(size, 0)));
}

}  // namespace

JobNetwork::JobNetwork(Kind kind, int hosts) try : kind_(kind) {
  if (!is_private()) return;
  const Process& hub = hold_namespace({"unshare", "--user", "--map-root-user", "--net"});
  std::string wiring = "link add bridge0 up type bridge\n";
  for (int host = 0; host < hosts; ++host) {
    hosts_.push_back(hold_namespace(inside(hub.id(), {"unshare", "--net"})).id());
    wiring +=
        fmt::format("link add host{0} mtu {1} master bridge0 up type veth peer name eth0 mtu {1} netns {2}\n",
                    host, mtu, hosts_.back());
  }
  if (kind == Kind::routed) {
    connect_to_outside(hub);
    wiring += fmt::format("link set tap0 mtu {} master bridge0 up\n", mtu);
  }
  configure(hub.id(), wiring);
  for (int host = 0; host < hosts; ++host) {
    configure(
        hosts_[host],
        fmt::format("link set lo up\naddress add {}/24 dev eth0\nlink set eth0 up\n{}", address_of(host),
                    kind == Kind::routed ? fmt::format("route add default via {}\n", gateway) : ""));
  }
} catch (const Error& error) {
  throw Error(
      "cannot give the job a private network, which needs user namespaces, iproute2, slirp4netns and access "
      "to /dev/net/tun: {}",
      error.what());
}

const Process& JobNetwork::hold_namespace(std::vector<std::string> command) {
  command.insert(command.end(), {"sh", "-c", "echo >&3; read -r _"});
  return start_helper(helpers_, std::move(command), lifeline_.reader);
}

void JobNetwork::connect_to_outside(const Process& hub) {
  start_helper(helpers_,
               {"slirp4netns", fmt::format("--mtu={}", mtu), "--ready-fd=3", "--exit-fd=0",
                std::to_string(hub.id()), "tap0"},
               lifeline_.reader);
}

std::string JobNetwork::address_of(int host) const {
  return is_private() ? fmt::format("10.0.2.{}", 101 + host) : "127.0.0.1";
}

int JobNetwork::port_for(int usual) const {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  return is_private() || bind(probe.get(), generic, size) != 0 ||
                 getsockname(probe.get(), generic, &size) != 0
             ? usual
             : ntohs(address.sin_port);
}

std::vector<std::string> JobNetwork::entry_command(int host) const {
  return is_private() ? inside(hosts_.at(host), {}) : std::vector<std::string>();
}

std::string JobNetwork::translate(std::string text) const {
  static const RE2 loopback(R"((//|@)(?:127\.0\.0\.1|localhost)([:/]|$))");
  if (is_private()) RE2::GlobalReplace(&text, loopback, fmt::format(R"(\1{}\2)", gateway));
  return text;
}

std::string JobNetwork::resolv_conf() const {
  return is_private() ? fmt::format("nameserver {}\n", name_server) : "";
}

}  // namespace clary::platform
