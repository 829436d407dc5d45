#include "net/wire_format.h"

#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/url/authority_view.hpp>
#include <boost/url/parse.hpp>
#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <iterator>
#include <limits>

namespace clary::net {
namespace {

namespace http = boost::beast::http;
namespace urls = boost::urls;
using boost::beast::iequals;

// A web page's author cannot point these at this machine under a name of their own.
bool is_local_host(std::string_view host) {
  const auto authority = urls::parse_authority(host);
  return authority &&
         (authority->host_type() == urls::host_type::ipv4 ||
          authority->host_type() == urls::host_type::ipv6 || iequals(authority->host(), "localhost"));
}

std::string decoded_path(std::string_view target) {
  const auto url =
      target.starts_with('/') ? urls::parse_origin_form(target) : urls::parse_absolute_uri(target);
  if (!url) throw Refusal{400, "the request's path is not a valid URL"};
  return url->path();
}

const std::string& current_date() {
  thread_local std::time_t formatted_at = 0;
  thread_local std::string date;
  if (const std::time_t now = std::time(nullptr); now != formatted_at) {
    formatted_at = now;
    date = fmt::format("{:%a, %d %b %Y %T} GMT", fmt::gmtime(now));
  }
  return date;
}

void append_header(std::string& bytes, std::string_view name, std::string_view value) {
  bytes.append(name).append(": ");
  // A value may quote the request, and a line break in it would start a new header.
  std::ranges::replace_copy_if(
      value, std::back_inserter(bytes), [](char byte) { return byte == '\r' || byte == '\n'; }, ' ');
  bytes.append("\r\n");
}

// A body for Beast that hands each piece to a function.
struct PassedBody {
  using value_type = std::function<void(std::string_view)>;

  struct reader {
    template <class Head>
    reader(Head& /*head*/, value_type& body) : sink(body) {}

    void init(const boost::optional<uint64_t>& /*length*/, boost::beast::error_code& error) { error = {}; }
    void finish(boost::beast::error_code& error) { error = {}; }
    template <class Buffers>
    size_t put(const Buffers& pieces, boost::beast::error_code& error) {
      error = {};
      for (const boost::asio::const_buffer piece : boost::beast::buffers_range_ref(pieces)) {
        sink({static_cast<const char*>(piece.data()), piece.size()});
      }
      return boost::asio::buffer_size(pieces);
    }

    value_type& sink;
  };
};

}  // namespace

struct RequestParser::Beast {
  http::request_parser<PassedBody> parser;
};

RequestParser::RequestParser(bool local_hosts_only)
    : beast_(std::make_unique<Beast>()), local_hosts_only_(local_hosts_only) {
  beast_->parser.header_limit(max_header_bytes);
  beast_->parser.body_limit(std::numeric_limits<uint64_t>::max());
}

RequestParser::~RequestParser() = default;

RequestParser::Step RequestParser::consume(std::string& input) {
  auto& parser = beast_->parser;
  size_t used = 0;
  const bool in_head = !parser.is_header_done();
  boost::beast::error_code error;
  while (used < input.size() && !error && !(in_head ? parser.is_header_done() : parser.is_done())) {
    used += parser.put(boost::asio::buffer(input) + used, error);
  }
  if (in_head) head_bytes_ += used;
  input.erase(0, used);

  if (error == http::error::body_limit) throw body_too_large();
  if (error == http::error::header_limit || head_bytes_ > max_header_bytes ||
      (error == http::error::need_more && input.size() > max_header_bytes)) {
    throw Refusal{431, fmt::format("the request's headers are larger than {} bytes", max_header_bytes)};
  }
  if (error && error != http::error::need_more) {
    throw Refusal{400, "the request is not valid HTTP/1.1: " + error.message()};
  }
  if (in_head && parser.is_header_done()) {
    accept_head();
    return Step::head;
  }
  return parser.is_done() ? Step::complete : Step::need_more;
}

void RequestParser::expect_body(size_t max_bytes, const std::function<void(std::string_view)>& sink) {
  auto& parser = beast_->parser;
  max_body_bytes_ = max_bytes;
  const uint64_t announced = parser.content_length().value_or(0);
  if (announced > max_bytes) throw body_too_large();
  parser.body_limit(max_bytes);
  parser.get().body() = sink;
  if (sink) return;
  parser.get().body() = [this, announced](std::string_view piece) {
    if (request_.body.empty()) request_.body.reserve(announced);
    request_.body.append(piece);
  };
}

bool RequestParser::awaits_continue() const {
  return beast_->parser.get().version() == 11 && iequals(request_.header("Expect"), "100-continue");
}

Refusal RequestParser::body_too_large() const {
  return {413, fmt::format("the request's body is larger than the limit of {} bytes", max_body_bytes_)};
}

void RequestParser::accept_head() {
  const auto& head = beast_->parser.get();
  framing_ = {.keep_alive = beast_->parser.keep_alive(), .head_only = head.method() == http::verb::head};
  request_.method = head.method_string();
  for (const auto& field : head) request_.headers.emplace_back(field.name_string(), field.value());

  const std::string_view target = head.target();
  const size_t question_mark = target.find('?');
  request_.path = decoded_path(target.substr(0, question_mark));
  if (question_mark != std::string_view::npos) request_.query = target.substr(question_mark + 1);

  // Beast would take the body of such a request for the next request.
  if (const auto coding = request_.header("Transfer-Encoding");
      !coding.empty() && !iequals(coding, "chunked")) {
    throw Refusal{400, "the only supported Transfer-Encoding is chunked"};
  }
  if (const auto host = request_.header("Host"); local_hosts_only_ && !host.empty() && !is_local_host(host)) {
    throw Refusal{403, fmt::format("this server listens on loopback, so Host must be localhost or an IP "
                                   "address, not {}",
                                   host)};
  }
}

size_t RequestParser::body_bytes() const { return request_.body.size(); }

Request RequestParser::take_request() { return std::move(request_); }

std::string serialize(const Response& response, Framing framing) {
  const bool has_body = response.status != 204 && response.status != 304;
  const int64_t length = response.file_body ? response.file_body->size : std::ssize(response.body);
  constexpr size_t usual_head_bytes = 256;
  std::string bytes;
  bytes.reserve(usual_head_bytes + response.body.size());
  fmt::format_to(std::back_inserter(bytes), "HTTP/1.1 {} {}\r\n", response.status,
                 reason_phrase(response.status));
  append_header(bytes, "Date", current_date());
  append_header(bytes, "Connection", framing.keep_alive ? "keep-alive" : "close");
  if (has_body) append_header(bytes, "Content-Length", std::to_string(length));
  if (!response.content_type.empty()) append_header(bytes, "Content-Type", response.content_type);
  for (const auto& [name, value] : response.headers) append_header(bytes, name, value);
  bytes.append("\r\n");
  if (has_body && !framing.head_only) bytes.append(response.body);
  return bytes;
}

std::string serialize_head(const Request& request) {
  std::string bytes = fmt::format("{} {} HTTP/1.1\r\nHost: localhost\r\n", request.method, request.path);
  if (request.method != "GET") append_header(bytes, "Content-Length", std::to_string(request.body.size()));
  for (const auto& [name, value] : request.headers) append_header(bytes, name, value);
  return bytes + "\r\n";
}

}  // namespace clary::net
