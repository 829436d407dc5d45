#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <string>
#include <thread>

#include "base/error.h"

namespace clary::net {

// A loopback socket that sends whatever bytes a test wants.
class TestClient {
 public:
  TestClient() = default;
  explicit TestClient(int port) { connect_to(port); }
  ~TestClient() { close(socket_); }
  TestClient(const TestClient&) = delete;
  TestClient& operator=(const TestClient&) = delete;

  void connect_to(int port) const {
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      throw Error("cannot connect");
    }
  }

  bool send(std::string_view bytes) const {
    return ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  void stop_sending() const { shutdown(socket_, SHUT_WR); }

  // The status line and headers of the next response; empty if the server closed instead.
  std::string read_head() {
    while (received_.find("\r\n\r\n") == std::string::npos) {
      if (!receive()) return "";
    }
    return take(received_.find("\r\n\r\n") + 4);
  }

  // The next response, whole.
  std::string read() {
    const std::string head = read_head();
    constexpr std::string_view length_header = "Content-Length: ";
    const size_t at = head.find(length_header);
    const size_t length = at == std::string::npos ? 0 : std::stoul(head.substr(at + length_header.size()));
    while (received_.size() < length && receive()) {
    }
    return head + take(length);
  }

  std::string ask(std::string_view request) { return send(request) ? read() : ""; }

  bool is_closed() { return received_.empty() && !receive(); }

 private:
  bool receive() {
    pollfd readable{.fd = socket_, .events = POLLIN};
    if (poll(&readable, 1, 20000) != 1) throw Error("the server is silent");
    std::array<char, 65536> block;
    const ssize_t count = recv(socket_, block.data(), block.size(), 0);
    if (count > 0) received_.append(block.data(), count);
    return count > 0;
  }

  std::string take(size_t count) {
    std::string taken = received_.substr(0, count);
    received_.erase(0, count);
    return taken;
  }

  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string received_;
};

template <class Condition>
bool eventually(const Condition& condition) {
  for (int tries = 0; tries < 10000 && !condition(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

}  // namespace clary::net
