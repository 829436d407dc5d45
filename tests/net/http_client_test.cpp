#include "net/http_client.h"

#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>

#include "net/http_server.h"

namespace clary::net {
namespace {

using namespace std::chrono_literals;

class Site {
 public:
  explicit Site(Handler handler) : server_({}, std::move(handler)) {
    setenv("no_proxy", "127.0.0.1", 1);
    server_.start();
  }

  std::string url(std::string_view path) const {
    return fmt::format("http://127.0.0.1:{}{}", server_.port(), path);
  }

 private:
  HttpServer server_;
};

Response redirect_to(const std::string& location) {
  return {.status = 302, .headers = {{"Location", location}}};
}

std::string body_of(HttpClient& client, const std::string& url) {
  std::string body;
  client.download(url, [&](std::string_view bytes) { body += bytes; });
  return body;
}

TEST(HttpClient, KeepsTheTokenAndHeadRequestsOnTheFirstServer) {
  const auto show_token = [](const Request& request, const Reply& reply) {
    reply.send({.body = fmt::format("[{}]", request.header("Authorization")),
                .headers = {{"X-Path", request.path}}});
  };
  const Site storage(show_token);
  const Site hub([&](const Request& request, const Reply& reply) {
    if (request.path == "/moved") return reply.send(redirect_to("/here"));
    if (request.path == "/away") return reply.send(redirect_to(storage.url("/blob")));
    show_token(request, reply);
  });
  HttpClient client({.bearer_token = "secret"});
  EXPECT_EQ(body_of(client, hub.url("/moved")), "[Bearer secret]");
  EXPECT_EQ(body_of(client, hub.url("/away")), "[]");
  EXPECT_EQ(client.head(hub.url("/moved")).header("x-path"), "/here");
  EXPECT_EQ(client.head(hub.url("/away")).status, 302);
}

TEST(HttpClient, RetriesOnlyTemporaryFailuresAndHidesTheirBodies) {
  std::atomic<int> requests = 0;
  const Site site([&](const Request& request, const Reply& reply) {
    const int status = ++requests < 3 ? 503 : 200;
    reply.send({.status = request.path == "/absent" ? 404 : status, .body = std::to_string(status)});
  });
  HttpClient client({.retry_delay = 1ms});
  EXPECT_EQ(body_of(client, site.url("/")), "200");
  EXPECT_EQ(client.head(site.url("/absent")).status, 404);
  EXPECT_EQ(requests, 4);
}

TEST(HttpClient, GivesUpOnSilenceLoopsAndOtherProtocols) {
  std::vector<Reply> unanswered;
  const Site site([&](const Request& request, const Reply& reply) {
    if (request.path == "/loop") return reply.send(redirect_to("/loop"));
    unanswered.push_back(reply);
  });
  EXPECT_THROW(HttpClient({.timeout = 50ms, .attempts = 1}).head(site.url("/silent")), NetworkError);
  HttpClient client({.attempts = 1});
  EXPECT_THROW(client.head(site.url("/loop")), NetworkError);
  EXPECT_THROW(body_of(client, site.url("/loop")), NetworkError);
  EXPECT_THROW(body_of(client, "file:///dev/null"), NetworkError);
}

TEST(HttpClient, PassesOnWhatTheSinkThrowsWithoutRetrying) {
  std::atomic<int> requests = 0;
  const Site site(
      [&](const Request&, const Reply& reply) { reply.send({.body = std::to_string(++requests)}); });
  const auto full_disk = [](std::string_view) { throw NetworkError("from the sink"); };
  EXPECT_THAT([&] { HttpClient().download(site.url("/"), full_disk); },
              testing::ThrowsMessage<NetworkError>(testing::StrEq("from the sink")));
  EXPECT_EQ(requests, 1);
}

}  // namespace
}  // namespace clary::net
