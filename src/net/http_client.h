#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "net/http.h"

namespace clary::net {

// No answer came: no route, a time-out, a TLS failure or a broken transfer.
class NetworkError : public Error {
 public:
  using Error::Error;
};

struct ClientOptions {
  // Sent only to the scheme, host and port of the URL given, never where a redirect leads.
  std::string bearer_token;
  // For connecting, for a whole HEAD or POST, and for each silence within a download.
  std::chrono::milliseconds timeout = std::chrono::seconds(15);
  // A network failure, a 429 or a 5xx is tried again after retry_delay, which doubles each time.
  int attempts = 4;
  std::chrono::milliseconds retry_delay = std::chrono::milliseconds(250);
  bool use_proxy = true;
};

// Reuses its connections; for one thread at a time. It follows the usual proxy variables and
// REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE, SSL_CERT_FILE and SSL_CERT_DIR. Any status is returned.
class HttpClient {
 public:
  using Sink = std::function<void(std::string_view bytes)>;

  explicit HttpClient(ClientOptions options = {});

  // Follows redirects within the URL's own server. One that leads elsewhere is the result.
  Response head(std::string url);

  // Follows redirects and passes a successful body to `sink`, each byte once, resuming a broken
  // transfer. The result has no body, and status 200 on success. What `sink` throws passes through.
  Response download(const std::string& url, const Sink& sink);

  // Sent once, and not redirected.
  Response post(const std::string& url, const Headers& headers, const std::string& body);

 private:
  void prepare(const std::string& url);
  Response perform(const std::string& url);
  Response with_retries(const std::function<Response()>& attempt) const;

  ClientOptions options_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace clary::net
