#include "net/socket_client.h"

#include <gtest/gtest.h>

#include <future>

#include "net/http_server.h"

namespace clary::net {
namespace {

using namespace std::chrono_literals;
using Kind = SocketResult::Kind;

class Socket : public testing::Test {
 protected:
  void start() {
    server_.emplace(ServerOptions{.socket_path = path_, .max_body_bytes = 1 << 20},
                    Handler([this](const Request& request, const Reply& reply) {
                      request.body == "hang" ? held_.push_back(reply) : reply.send({.body = request.body});
                    }));
    server_->start();
  }

  SocketResult post(std::string body, SocketCall call = {}) {
    call.request = {.method = "POST", .path = "/", .body = std::move(body)};
    std::promise<SocketResult> result;
    client_.send(std::make_shared<SocketCall>(std::move(call)),
                 [&](SocketResult given) { result.set_value(std::move(given)); });
    return result.get_future().get();
  }

  TemporaryDirectory folder_;
  fs::path path_ = folder_.path() / "socket";
  std::vector<Reply> held_;
  std::optional<HttpServer> server_;
  SocketClient client_{path_};
};

TEST_F(Socket, OutlivesTheServersThatItHasConnectionsTo) {
  EXPECT_EQ(post("a").kind, Kind::unreachable);
  for (const std::string& body : {std::string("small"), std::string(1 << 20, 'x')}) {
    start();
    EXPECT_EQ(post(body).response.body, body);
  }
  server_.reset();
  EXPECT_EQ(post("a").kind, Kind::unreachable);
}

TEST_F(Socket, TellsEachFailureApart) {
  start();
  EXPECT_EQ(post("hang", {.timeout = 1ms}).kind, Kind::timed_out);
  EXPECT_EQ(post("hang", {.abandoned = [] { return true; }}).kind, Kind::abandoned);
  EXPECT_EQ(post("four", {.max_response_bytes = 3}).kind, Kind::too_large);
  EXPECT_EQ(post(std::string(8 << 20, 'x')).response.status, 413);
  EXPECT_EQ(post("four").response.body, "four");
}

}  // namespace
}  // namespace clary::net
