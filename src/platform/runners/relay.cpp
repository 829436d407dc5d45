#include "platform/runners/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "base/process.h"

namespace clary::platform {
namespace {

// Until the source ends. What the other side will not take is dropped, so that its answer still gets through.
void copy_bytes(int from, int to) {
  std::array<char, 1 << 16> block;
  for (ssize_t count = 0; (count = recv(from, block.data(), block.size(), 0)) > 0;)
    send(to, block.data(), count, MSG_NOSIGNAL);
  shutdown(to, SHUT_RDWR);
}

void relay(const Descriptor& client, int port) {
  const Descriptor server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (connect(server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return;
  const int on = 1;
  setsockopt(server.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const std::jthread requests(copy_bytes, client.get(), server.get());
  copy_bytes(server.get(), client.get());
}

}  // namespace

void start_relay(const char* socket_path, int port) {
  Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{AF_UNIX};
  std::strncpy(address.sun_path, socket_path, sizeof address.sun_path - 1);
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    throw Error("cannot listen on {}: {}", socket_path, std::strerror(errno));
  std::thread([listener = std::move(listener), port] {
    while (true) {
      Descriptor client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
      // Out of descriptors, an immediate retry would fail again and spin.
      client ? std::thread(relay, std::move(client), port).detach()
             : std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }).detach();
}

}  // namespace clary::platform
