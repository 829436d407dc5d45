#include "net/wire_format.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/url/authority_view.hpp>
#include <boost/url/parse.hpp>
#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <iterator>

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

}  // namespace

struct RequestParser::Beast {
  http::request_parser<http::string_body> parser;
};

RequestParser::RequestParser(size_t max_body_bytes, bool local_hosts_only)
    : beast_(std::make_unique<Beast>()),
      max_body_bytes_(max_body_bytes),
      local_hosts_only_(local_hosts_only) {
  beast_->parser.header_limit(max_header_bytes);
  beast_->parser.body_limit(max_body_bytes);
}

RequestParser::~RequestParser() = default;

RequestParser::Step RequestParser::consume(std::string& input) {
  auto& parser = beast_->parser;
  size_t used = 0;
  bool awaits_continue = false;
  boost::beast::error_code error;
  while (used < input.size() && !error && !parser.is_done()) {
    const bool in_head = !parser.is_header_done();
    const size_t count = parser.put(boost::asio::buffer(input) + used, error);
    used += count;
    if (in_head) head_bytes_ += count;
    if (in_head && !error && parser.is_header_done()) {
      accept_head();
      awaits_continue = parser.get().version() == 11 && iequals(request_.header("Expect"), "100-continue");
    }
  }
  input.erase(0, used);

  if (error == http::error::body_limit) {
    throw Refusal{413,
                  fmt::format("the request's body is larger than the limit of {} bytes", max_body_bytes_)};
  }
  if (error == http::error::header_limit || head_bytes_ > max_header_bytes ||
      (error == http::error::need_more && input.size() > max_header_bytes)) {
    throw Refusal{431, fmt::format("the request's headers are larger than {} bytes", max_header_bytes)};
  }
  if (error && error != http::error::need_more) {
    throw Refusal{400, "the request is not valid HTTP/1.1: " + error.message()};
  }
  if (parser.is_done()) return Step::complete;
  return awaits_continue ? Step::send_continue : Step::need_more;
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

size_t RequestParser::body_bytes() const { return beast_->parser.get().body().size(); }

Request RequestParser::take_request() {
  request_.body = std::move(beast_->parser.get().body());
  return std::move(request_);
}

std::string serialize(const Response& response, Framing framing) {
  const bool has_body = response.status != 204 && response.status != 304;
  constexpr size_t usual_head_bytes = 256;
  std::string bytes;
  bytes.reserve(usual_head_bytes + response.body.size());
  fmt::format_to(std::back_inserter(bytes), "HTTP/1.1 {} {}\r\n", response.status,
                 reason_phrase(response.status));
  append_header(bytes, "Date", current_date());
  append_header(bytes, "Connection", framing.keep_alive ? "keep-alive" : "close");
  if (has_body) append_header(bytes, "Content-Length", std::to_string(response.body.size()));
  if (!response.content_type.empty()) append_header(bytes, "Content-Type", response.content_type);
  for (const auto& [name, value] : response.headers) append_header(bytes, name, value);
  bytes.append("\r\n");
  if (has_body && !framing.head_only) bytes.append(response.body);
  return bytes;
}

}  // namespace clary::net
