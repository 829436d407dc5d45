#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/http_server.h"
#include "serve/batcher.h"
#include "serve/metrics.h"

namespace clary::serve {

// The routes of `clary serve`.
class Endpoint {
 public:
  explicit Endpoint(Batcher::Options batching);

  // Loads a model and runs a trial inference. The first one answers requests that name none.
  void add_model(const std::string& reference, std::optional<nn::Precision> precision);

  // Thread-safe, once all models are added.
  void handle(const net::Request& request, const net::Reply& reply);
  void count_refusal(int status) { metrics_.count_response("", status); }

 private:
  struct Served {
    std::string name;
    std::unique_ptr<models::Model> model;
  };

  const Served& target_of(const net::Request& request) const;
  void invoke(const net::Request& request, const net::Reply& reply);

  std::vector<Served> models_;
  Metrics metrics_;
  Batcher batcher_;
};

}  // namespace clary::serve
