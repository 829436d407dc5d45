#pragma once

#include <memory>
#include <span>
#include <string>

#include "models/model.h"

namespace clary::serve {

// What /metrics shows, under Clary's names and TorchServe's. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  struct Timing {
    const std::string& model;
    // As the request named it, so empty for the default.
    const std::string& version;
    int status;
    double seconds;
    double queued_seconds;
  };

  // On any route.
  void count_response(int status);
  // `model` is empty for a request that was refused before one was chosen.
  void count_invocation(const std::string& model, int status);
  // For one that a model accepted.
  void time_invocation(const Timing& timing);
  void count_batch(std::span<const models::Piece> pieces);

  // In Prometheus's text format.
  std::string render(size_t queued_requests);

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace clary::serve
