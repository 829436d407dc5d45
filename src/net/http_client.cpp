#include "net/http_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <exception>
#include <thread>

namespace clary::net {
namespace {

constexpr long max_redirects = 10;

int status_of(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

bool is_temporary(int status) { return status == 429 || status >= 500; }

// "https://host:port/".
std::string_view origin_of(std::string_view url) {
  return url.substr(0, url.find('/', url.find("//") + 2) + 1);
}

void set_from_environment(CURL* curl, CURLoption option, std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') {
      curl_easy_setopt(curl, option, value);
      return;
    }
  }
}

// A download's progress across attempts.
struct Transfer {
  CURL* curl;
  const HttpClient::Sink& sink;
  size_t delivered = 0;
  size_t received_this_attempt = 0;
  size_t requested_from = 0;
  std::exception_ptr sink_failure;

  static size_t on_bytes(char* data, size_t /*always_one*/, size_t count, void* context) {
    auto& transfer = *static_cast<Transfer*>(context);
    try {
      transfer.receive({data, count});
      return count;
    } catch (...) {
      transfer.sink_failure = std::current_exception();
      return 0;
    }
  }

  void receive(std::string_view bytes) {
    const int status = status_of(curl);
    if (status != 200 && status != 206) return;
    // A server that ignores Range answers 200 and starts over.
    const size_t position = (status == 206 ? requested_from : 0) + received_this_attempt;
    received_this_attempt += bytes.size();
    bytes.remove_prefix(std::min(bytes.size(), delivered - position));
    sink(bytes);
    delivered += bytes.size();
  }
};

}  // namespace

HttpClient::HttpClient(ClientOptions options)
    : options_(std::move(options)), curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) throw Error("cannot start libcurl");
}

Response HttpClient::head(std::string url) {
  for (int redirects = 0; redirects <= max_redirects; ++redirects) {
    Response response = with_retries([&] {
      prepare(url);
      curl_easy_setopt(curl_.get(), CURLOPT_NOBODY, 1L);
      curl_easy_setopt(curl_.get(), CURLOPT_TIMEOUT_MS, static_cast<long>(options_.timeout.count()));
      return perform(url);
    });
    const char* next = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &next);
    if (next == nullptr || origin_of(url).empty() || origin_of(next) != origin_of(url)) return response;
    url = next;
  }
  throw NetworkError("cannot fetch {}: too many redirects", url);
}

Response HttpClient::download(const std::string& url, const Sink& sink) {
  CURL* curl = curl_.get();
  Transfer transfer{.curl = curl, .sink = sink};
  Response response = with_retries([&] {
    prepare(url);
    transfer.received_this_attempt = 0;
    transfer.requested_from = transfer.delivered;
    if (transfer.delivered > 0)
      curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-", transfer.delivered).c_str());
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, max_redirects);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME,
                     static_cast<long>(std::chrono::ceil<std::chrono::seconds>(options_.timeout).count()));
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 19);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::on_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    try {
      return perform(url);
    } catch (const NetworkError&) {
      if (transfer.sink_failure) return Response{};
      throw;
    }
  });
  if (transfer.sink_failure) std::rethrow_exception(transfer.sink_failure);
  if (response.status == 206) response.status = 200;
  return response;
}

Response HttpClient::post(const std::string& url, const Headers& headers, const std::string& body) {
  CURL* curl = curl_.get();
  prepare(url);
  curl_slist* lines = nullptr;
  for (const auto& [name, value] : headers)
    lines = curl_slist_append(lines, fmt::format("{}: {}", name, value).c_str());
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> owned_lines(lines, curl_slist_free_all);
  std::string received;
  const curl_write_callback append = [](char* data, size_t /*always_one*/, size_t count, void* text) {
    static_cast<std::string*>(text)->append(data, count);
    return count;
  };
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(options_.timeout.count()));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &received);
  Response response = perform(url);
  response.body = std::move(received);
  return response;
}

void HttpClient::prepare(const std::string& url) {
  CURL* curl = curl_.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "clary");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(options_.timeout.count()));
  set_from_environment(curl, CURLOPT_CAINFO, {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  set_from_environment(curl, CURLOPT_CAPATH, {"SSL_CERT_DIR"});
  if (!options_.use_proxy) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  if (options_.bearer_token.empty()) return;
  curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, options_.bearer_token.c_str());
}

Response HttpClient::perform(const std::string& url) {
  CURL* curl = curl_.get();
  std::array<char, CURL_ERROR_SIZE> cause{};
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  if (result != CURLE_OK) {
    throw NetworkError("cannot fetch {}: {}", url,
                       cause[0] != '\0' ? cause.data() : curl_easy_strerror(result));
  }
  Response response{.status = status_of(curl)};
  constexpr int last_request = -1;
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(curl, CURLH_HEADER, last_request, header)) != nullptr) {
    response.headers.emplace_back(header->name, header->value);
  }
  response.content_type = response.header("Content-Type");
  return response;
}

Response HttpClient::with_retries(const std::function<Response()>& attempt) const {
  auto delay = options_.retry_delay;
  for (int left = options_.attempts - 1;; --left, delay *= 2) {
    try {
      Response response = attempt();
      if (left <= 0 || !is_temporary(response.status)) return response;
    } catch (const NetworkError&) {
      if (left <= 0) throw;
    }
    std::this_thread::sleep_for(delay);
  }
}

}  // namespace clary::net
