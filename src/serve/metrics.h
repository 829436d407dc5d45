#pragma once

#include <memory>
#include <span>
#include <string>

#include "models/model.h"

namespace clary::serve {

// What /metrics shows. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // `model` is empty for a request that was refused before one was chosen.
  void count_response(const std::string& model, int status);
  void time_answer(const std::string& model, double seconds);
  void count_batch(std::span<const models::Piece> pieces);

  // In Prometheus's text format.
  std::string render(size_t queued_requests);

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace clary::serve
