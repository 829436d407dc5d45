#include <fcntl.h>
#include <gmock/gmock.h>

#include <atomic>

#include "base/process.h"
#include "net/http_server.h"
#include "test_client.h"

namespace clary::net {
namespace {

using namespace std::chrono_literals;
using testing::EndsWith;
using testing::StartsWith;

class StreamingTest : public testing::Test {
 protected:
  StreamingTest() {
    write_file(folder_.path() / "file", std::string(file_bytes, 'f'));
    file_ = Descriptor(open((folder_.path() / "file").c_str(), O_RDONLY));
  }

  int start(ServerOptions options = {}) {
    server_.emplace(std::move(options), [this](const Request& head) { return admit(head); });
    server_->start();
    return server_->port();
  }

  Intake admit(const Request& head) {
    if (head.path == "/closed") throw Rejection{{.status = 403}};
    const auto sink = [this, held = token_](std::string_view bytes) {
      if (bytes.ends_with('!')) throw Rejection{{.status = 507}};
      received_ += bytes.size();
    };
    const auto handler = [this](const Request& request, const Reply& reply) {
      if (request.method == "PUT")
        return reply.send({.body = std::to_string(received_ + request.body.size())});
      // The file, as many times as the query says.
      const auto locate = [this, held = token_](int64_t position) {
        return FileRange{file_.get(), position % file_bytes, file_bytes - position % file_bytes};
      };
      reply.send({.file_body = FileBody{std::stoll(request.query) * file_bytes, locate}});
    };
    return {.max_body_bytes = 1 << 24, .sink = sink, .handler = handler};
  }

  bool all_is_released() const {
    return eventually([this] { return token_.use_count() == 1; });
  }

  static constexpr int64_t file_bytes = 1 << 20;
  TemporaryDirectory folder_;
  Descriptor file_;
  std::atomic<size_t> received_ = 0;
  std::shared_ptr<int> token_ = std::make_shared<int>();
  std::optional<HttpServer> server_;
};

std::string put_head(std::string_view path, size_t length, std::string_view headers = "") {
  return fmt::format("PUT {} HTTP/1.1\r\nContent-Length: {}\r\n{}\r\n", path, length, headers);
}

TEST_F(StreamingTest, ASinkTakesABodyOutsideTheMemoryLimits) {
  TestClient client(start({.max_body_bytes = 10, .max_buffered_bytes = 10}));
  EXPECT_THAT(client.ask(put_head("/", 8'000'000) + std::string(8'000'000, 'x')),
              EndsWith("\r\n\r\n8000000"));
  EXPECT_THAT(client.ask(put_head("/", (1 << 24) + 1)), StartsWith("HTTP/1.1 413"));
}

TEST_F(StreamingTest, AGateRefusesBeforeInvitingAndASinkInTheMiddle) {
  const int port = start();
  EXPECT_THAT(TestClient(port).ask(put_head("/closed", 5, "Expect: 100-continue\r\n")),
              StartsWith("HTTP/1.1 403"));
  EXPECT_THAT(TestClient(port).ask(put_head("/", 100) + "full!"), StartsWith("HTTP/1.1 507"));
  EXPECT_TRUE(all_is_released());
}

TEST_F(StreamingTest, TimesOutAStallButNotASlowUpload) {
  TestClient client(start({.transfer_timeout = 400ms}));
  client.send(put_head("/", 30));
  for (int byte = 0; byte < 30; ++byte) {
    std::this_thread::sleep_for(20ms);
    client.send("x");
  }
  EXPECT_THAT(client.read(), EndsWith("\r\n\r\n30"));
  EXPECT_THAT(client.ask(put_head("/", 2) + "x"), StartsWith("HTTP/1.1 408"));
  EXPECT_TRUE(all_is_released());
}

TEST_F(StreamingTest, SendsFilesAndOutlivesAClientThatLeaves) {
  const int port = start();
  TestClient(port).send("GET /?100000 HTTP/1.1\r\n\r\n");
  TestClient client(port);
  client.send("HEAD /?5000 HTTP/1.1\r\n\r\n");
  EXPECT_THAT(client.read_head(), testing::HasSubstr("Content-Length: 5242880000\r\n"));
  EXPECT_TRUE(client.ask("GET /?9 HTTP/1.1\r\n\r\n").ends_with("\n" + std::string(9 * file_bytes, 'f')));
  EXPECT_THAT(client.ask("GET /?0 HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 200"));
  EXPECT_TRUE(all_is_released());
}

}  // namespace
}  // namespace clary::net
