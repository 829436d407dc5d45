#include "net/http_server.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <atomic>
#include <ctime>
#include <future>
#include <list>
#include <mutex>
#include <optional>

#include "base/json.h"
#include "support/errors.h"
#include "test_client.h"

namespace clary::net {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string get(std::string_view target, std::string_view headers = "") {
  return fmt::format("GET {} HTTP/1.1\r\nHost: localhost\r\n{}\r\n", target, headers);
}

std::string post_head(size_t length, std::string_view headers = "") {
  return fmt::format("POST /echo HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n{}\r\n", length,
                     headers);
}

std::string post(const std::string& body) { return post_head(body.size()) + body; }

auto has_status(int status) { return StartsWith(fmt::format("HTTP/1.1 {} ", status)); }

auto is_ok_with(const std::string& body) { return AllOf(has_status(200), EndsWith("\r\n\r\n" + body)); }

class HttpServerTest : public testing::Test {
 protected:
  int start(ServerOptions options = {}) {
    options.on_refusal = [this](int status) {
      const std::lock_guard lock(mutex_);
      refusals_.push_back(status);
    };
    server_.emplace(options, [this](const Request& request, const Reply& reply) { handle(request, reply); });
    server_->start();
    return server_->port();
  }

  // The reply to the next request for /hold.
  Reply held_reply() {
    std::optional<Reply> reply;
    eventually([&] {
      const std::lock_guard lock(mutex_);
      if (!reply) reply = std::exchange(held_, std::nullopt);
      return reply.has_value();
    });
    return reply.value();
  }

  std::vector<int> refusals() {
    const std::lock_guard lock(mutex_);
    return refusals_;
  }

  void handle(const Request& request, const Reply& reply) {
    if (request.path == "/bad-input") throw InputError("no text");
    if (request.path == "/bug") throw std::logic_error("a bug");
    if (request.path == "/drop") return;
    if (request.path == "/echo") return reply.send({.body = request.body});
    if (request.path == "/huge") return reply.send({.body = std::string(size_t{16} << 20, 'x')});
    if (request.path == "/quote") return reply.send({.headers = {{"X-Quote", "a\r\nInjected: b"}}});
    if (request.path == "/hold" || request.path == "/block") {
      std::unique_lock lock(mutex_);
      held_ = reply;
      lock.unlock();
      if (request.path == "/block") eventually([this] { return unblocked_.load(); });
      return;
    }
    reply.send({.body = fmt::format("{} {} {} {}", request.method, request.path, request.query,
                                    request.header("x-tag"))});
  }

  std::mutex mutex_;
  std::optional<Reply> held_;
  std::vector<int> refusals_;
  std::atomic<bool> unblocked_ = false;
  std::optional<HttpServer> server_;
};

TEST(ErrorResponse, IsValidJsonWhateverItQuotes) {
  const Response response = error_response(429, "bad \xFF\"byte");
  EXPECT_EQ(response.status, 429);
  EXPECT_EQ(
      parse_json(response.body, "body"),
      parse_json(R"({"code": 429, "type": "TooManyRequests", "message": "bad \ufffd\"byte"})", "expected"));
}

TEST_F(HttpServerTest, DecodesThePathAndKeepsTheQueryRaw) {
  TestClient client(start());
  EXPECT_THAT(client.ask(get("/a%20b+c?x=%20|[", "X-TAG: t\r\n")), is_ok_with("GET /a b+c x=%20|[ t"));
  EXPECT_THAT(client.ask(get("http://localhost/absolute?q")), is_ok_with("GET /absolute q "));
}

TEST_F(HttpServerTest, AnswersPipelinedRequestsInOrder) {
  TestClient client(start({.threads = 3}));
  std::string requests = get("/hold");
  for (int i = 0; i < 500; ++i) requests += post(std::to_string(i)) + "\r\n";
  client.send(requests);
  client.stop_sending();
  held_reply().send({.body = "first"});
  EXPECT_THAT(client.read(), is_ok_with("first"));
  for (int i = 0; i < 500; ++i) ASSERT_THAT(client.read(), is_ok_with(std::to_string(i)));
  EXPECT_TRUE(client.is_closed());
}

TEST_F(HttpServerTest, ReadsAChunkedBodySentByteByByte) {
  TestClient client(start());
  for (const char byte : std::string("POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                                     "2\r\nab\r\n3;x=y\r\ncde\r\n0\r\n\r\n")) {
    client.send({&byte, 1});
    std::this_thread::sleep_for(200us);
  }
  EXPECT_THAT(client.read(), is_ok_with("abcde"));
}

TEST_F(HttpServerTest, InvitesOnlyABodyThatFits) {
  TestClient client(start({.max_body_bytes = 5}));
  EXPECT_THAT(client.ask(post_head(5, "Expect: 100-continue\r\n")), has_status(100));
  EXPECT_THAT(client.ask("hello"), is_ok_with("hello"));
  EXPECT_THAT(client.ask(post_head(6, "Expect: 100-continue\r\n")), has_status(413));
}

TEST_F(HttpServerTest, HeadGetsTheLengthWithoutTheBody) {
  TestClient client(start());
  client.send("HEAD /x HTTP/1.1\r\n\r\n");
  EXPECT_THAT(client.read_head(), HasSubstr("Content-Length: 9\r\n"));
  EXPECT_THAT(client.ask(post("next")), is_ok_with("next"));
}

TEST_F(HttpServerTest, AHeaderValueCannotStartAnotherHeader) {
  EXPECT_THAT(TestClient(start()).ask(get("/quote")),
              AllOf(HasSubstr("X-Quote: a"), Not(HasSubstr("\nInjected"))));
}

TEST_F(HttpServerTest, TakesABodyAtTheLimitAndRefusesALargerOneToAClientStillSending) {
  TestClient client(start());
  const std::string largest(ServerOptions().max_body_bytes, 'x');
  EXPECT_TRUE(client.ask(post(largest)).ends_with("\r\n\r\n" + largest));
  EXPECT_THAT(client.ask(post(largest + largest + largest)), AllOf(has_status(413), HasSubstr("6291456")));
  EXPECT_TRUE(client.is_closed());
  EXPECT_THAT(refusals(), ElementsAre(413));
}

TEST_F(HttpServerTest, RefusesBadHttpAndCloses) {
  const int port = start({.max_body_bytes = 4});
  const std::string chunked = "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n";
  std::string many_headers;
  for (int i = 0; i < 5000; ++i) many_headers += "A: b\r\n";
  const std::vector<std::pair<std::string, int>> cases = {
      {"\x16\x03\x01 not http\r\n\r\n", 400},
      {"GET / HTTP/2.0\r\n\r\n", 400},
      {get("/%zz"), 400},
      {get("/", "Content-Length: -1\r\n"), 400},
      {get("/", "Content-Length: 1\r\nContent-Length: 2\r\n"), 400},
      {get("/", "Transfer-Encoding: gzip\r\n"), 400},
      {chunked + "Content-Length: 3\r\n\r\n", 400},
      {chunked + "\r\nzz\r\n", 400},
      {chunked + "\r\n3\r\nabc\r\n3\r\ndef\r\n0\r\n\r\n", 413},
      {chunked + "\r\n0\r\nTrailer: " + std::string(100000, 'x') + "\r\n\r\n", 431},
      {get("/" + std::string(100000, 'x')), 431},
      {get("/", many_headers), 431},
  };
  for (const auto& [request, status] : cases) {
    TestClient client(port);
    EXPECT_THAT(client.ask(request), has_status(status)) << request.substr(0, 80);
    EXPECT_TRUE(client.is_closed());
  }
}

TEST_F(HttpServerTest, OnLoopbackAcceptsOnlyLocalHostNames) {
  const int port = start();
  const auto ask = [&](const char* host) {
    return TestClient(port).ask(fmt::format("GET / HTTP/1.1\r\nHost: {}\r\n\r\n", host));
  };
  for (const char* host : {"localhost", "LocalHost:80", "127.0.0.1:8080", "[::1]:8080"}) {
    EXPECT_THAT(ask(host), has_status(200)) << host;
  }
  for (const char* host : {"site.example", "localhost.example", "127.0.0.1.example:80", "\xFF"}) {
    EXPECT_THAT(ask(host), has_status(403)) << host;
  }
}

TEST_F(HttpServerTest, AnswersForAHandlerThatFails) {
  TestClient client(start());
  EXPECT_THAT(client.ask(get("/bad-input")), AllOf(has_status(400), HasSubstr("no text")));
  EXPECT_THAT(client.ask(get("/bug")), has_status(500));
  EXPECT_THAT(client.ask(get("/drop")), has_status(500));
  EXPECT_THAT(refusals(), ElementsAre(400, 500, 500));
}

TEST_F(HttpServerTest, OnlyTheFirstSendCounts) {
  TestClient client(start());
  client.send(get("/hold"));
  const Reply first = held_reply();
  first.send({.body = "one"});
  EXPECT_THAT(client.read(), is_ok_with("one"));
  client.send(get("/hold"));
  const Reply second = held_reply();
  first.send({.body = "stale"});
  second.send({.body = "two"});
  EXPECT_THAT(client.read(), is_ok_with("two"));
}

TEST_F(HttpServerTest, NoticesAClientThatLeft) {
  std::optional<TestClient> client(start());
  client->send(get("/hold"));
  const Reply reply = held_reply();
  EXPECT_FALSE(reply.abandoned());
  client.reset();
  EXPECT_TRUE(eventually([&] { return reply.abandoned(); }));
}

TEST_F(HttpServerTest, AnswersALastRequestAfterAHalfClose) {
  const int port = start();
  for (const std::string& request :
       {get("/hold", "Connection: close\r\n"), std::string("GET /hold HTTP/1.0\r\n\r\n")}) {
    TestClient client(port);
    client.send(request);
    client.stop_sending();
    const Reply reply = held_reply();
    std::this_thread::sleep_for(30ms);
    EXPECT_FALSE(reply.abandoned());
    reply.send({.body = "late"});
    EXPECT_THAT(client.read(), is_ok_with("late"));
    EXPECT_TRUE(client.is_closed());
  }
}

TEST_F(HttpServerTest, ABlockedHandlerStallsNoOtherConnection) {
  const int port = start({.threads = 2});
  TestClient blocked(port);
  blocked.send(get("/block"));
  const Reply reply = held_reply();
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < 20; ++i) EXPECT_THAT(TestClient(port).ask(post("x")), is_ok_with("x"));
  EXPECT_LT(std::chrono::steady_clock::now() - began, 5s);
  unblocked_ = true;
}

TEST_F(HttpServerTest, KeepsConcurrentClientsApart) {
  const int port = start({.threads = 4});
  std::vector<std::jthread> clients;
  clients.reserve(8);
  for (int number = 0; number < 8; ++number) {
    clients.emplace_back([=] {
      TestClient client(port);
      for (int i = 0; i < 200; ++i) {
        const std::string body = fmt::format("{}/{}", number, i);
        ASSERT_THAT(client.ask(post(body)), is_ok_with(body));
      }
    });
  }
}

TEST_F(HttpServerTest, TimesOutSlowClientsButNotSlowHandlers) {
  const int port = start({.idle_timeout = 300ms, .transfer_timeout = 100ms});
  TestClient waiting(port), silent(port), dribbling(port), not_reading(port);
  waiting.send(get("/hold"));
  not_reading.send(get("/huge"));
  dribbling.send(post_head(1000000));
  EXPECT_TRUE(eventually([&] { return dribbling.send("x") && !refusals().empty(); }));
  EXPECT_THAT(dribbling.read(), has_status(408));
  EXPECT_TRUE(silent.is_closed());
  std::this_thread::sleep_for(200ms);
  EXPECT_LT(not_reading.read().size(), size_t{16} << 20);
  held_reply().send({.body = "slow"});
  EXPECT_THAT(waiting.read(), is_ok_with("slow"));
}

TEST_F(HttpServerTest, AtTheConnectionLimitEvictsTheStalledAndThenRefuses) {
  const int port = start({.max_connections = 2});
  TestClient first(port);
  first.send(get("/hold"));
  const Reply first_reply = held_reply();
  TestClient stalled(port);
  stalled.send("GET /");
  TestClient second(port);
  second.send(get("/hold"));
  const Reply second_reply = held_reply();
  EXPECT_TRUE(stalled.is_closed());
  EXPECT_THAT(TestClient(port).ask(get("/")), has_status(503));
  first_reply.send({.body = "kept"});
  EXPECT_THAT(first.read(), is_ok_with("kept"));
}

TEST_F(HttpServerTest, BoundsTheMemoryOfBodiesBeingRead) {
  const int port = start({.max_buffered_bytes = 500000});
  const std::string large(400000, 'x');
  std::list<TestClient> stalled;
  for (int i = 0; i < 2; ++i) stalled.emplace_back(port).send(post_head(large.size() + 1) + large);
  EXPECT_TRUE(eventually([&] { return !refusals().empty(); }));
  EXPECT_THAT(refusals(), ElementsAre(503));
  EXPECT_THAT(TestClient(port).ask(post("small")), is_ok_with("small"));
  stalled.clear();
  EXPECT_TRUE(eventually([&] { return testing::Value(TestClient(port).ask(post(large)), has_status(200)); }));
}

TEST_F(HttpServerTest, WaitsQuietlyWhenOutOfDescriptors) {
  const int port = start();
  // UBSan needs a spare descriptor the first time it checks a type, so nothing here is new to it.
  EXPECT_THAT(TestClient(port).ask(post("x")), is_ok_with("x"));
  TestClient client;
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  client.connect_to(port);
  const std::clock_t cpu_before = std::clock();
  std::this_thread::sleep_for(200ms);
  const std::clock_t cpu_used = std::clock() - cpu_before;
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_LT(cpu_used, CLOCKS_PER_SEC / 25);
  EXPECT_THAT(client.ask(post("x")), is_ok_with("x"));
}

TEST_F(HttpServerTest, DrainAnswersWhatHasBegunAndClosesTheRest) {
  const int port = start();
  TestClient idle(port), uploading(port), waiting(port);
  uploading.send(post_head(2) + "a");
  waiting.send(get("/hold"));
  const Reply reply = held_reply();
  auto drained = std::async(std::launch::async, [&] { server_->drain(); });
  EXPECT_TRUE(idle.is_closed());
  EXPECT_THROW(TestClient{port}, Error);
  EXPECT_THAT(uploading.ask("b"), AllOf(is_ok_with("ab"), HasSubstr("Connection: close")));
  EXPECT_EQ(drained.wait_for(20ms), std::future_status::timeout);
  reply.send({.body = "done"});
  EXPECT_THAT(waiting.read(), is_ok_with("done"));
  EXPECT_EQ(drained.wait_for(10s), std::future_status::ready);
}

TEST_F(HttpServerTest, DrainGivesUpAtItsLimitAndAReplyMayOutliveTheServer) {
  TestClient client(start({.drain_timeout = 50ms}));
  client.send(get("/hold"));
  const Reply reply = held_reply();
  server_->drain();
  server_.reset();
  EXPECT_TRUE(reply.abandoned());
  reply.send({});
  EXPECT_TRUE(client.is_closed());
}

TEST_F(HttpServerTest, NamesTheAddressItCannotBind) {
  const int port = start();
  const auto bind_error = [](const ServerOptions& options) {
    return input_error_of([&] { return HttpServer(options, Handler()).port(); });
  };
  EXPECT_THAT(bind_error({.port = port}), AllOf(HasSubstr(std::to_string(port)), HasSubstr("another port")));
  EXPECT_THAT(bind_error({.port = 70000}), HasSubstr("65535"));
  EXPECT_THAT(bind_error({.host = ""}), HasSubstr("empty"));
  // The resolver rejects it without asking a name server.
  EXPECT_THAT(bind_error({.host = "not a host"}), HasSubstr("cannot listen on not a host"));
}

}  // namespace
}  // namespace clary::net
