#pragma once

#include <string>

#include "net/http_server.h"
#include "serve/batcher.h"
#include "serve/catalog.h"
#include "serve/metrics.h"

namespace clary::serve {

// The models of `clary serve`, and the routes of its main port. Thread-safe.
class Endpoint {
 public:
  explicit Endpoint(Batcher::Options batching);

  void handle(net::Request request, const net::Reply& reply);
  // For a port that has only /metrics.
  void handle_metrics(const net::Request& request, const net::Reply& reply);
  // Every answer goes through one of these two, to be counted.
  void send(const net::Reply& reply, const net::Response& response);
  void count_refusal(int status);

  Catalog& catalog() { return catalog_; }
  Batcher& batcher() { return batcher_; }

 private:
  net::Response ping() const;
  net::Response render_metrics();
  ModelHandle target_of(const net::Request& request) const;
  void invoke(net::Request request, const net::Reply& reply);

  // Each is used by the threads of those after it.
  Metrics metrics_;
  Batcher batcher_;
  Catalog catalog_;
};

}  // namespace clary::serve
