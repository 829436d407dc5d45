#pragma once

#include "serve/codec.h"
#include "serve/dialect.h"

namespace clary::serve {

// What a request's route and body say about the model to answer it.
struct Preference {
  Dialect dialect;
  // Empty if the body names none, as the toolkit's payloads never do.
  std::string model;
};

Preference preference_of(const net::Request& request);

// Whether the model's task suits these payloads. Any model suits the toolkit's.
bool answers_dialect(const models::Model& model, Dialect dialect);

// An error in the shape that the route's clients expect.
net::Response error_for(std::string_view path, int status, std::string_view message);

// One request for predictions: read, checked and tokenized, then answered once it is scored. Its path
// chooses the payloads: those of /v1/embeddings, of /rerank and /v1/rerank, or else of /invocations.
class Invocation {
 public:
  Invocation(const models::Model& model, const net::Request& request);

  const models::Model& model() const { return codec_->model; }
  std::vector<models::Encoded>& encoded() { return codec_->encoded; }

  net::Response respond() const;

 private:
  std::unique_ptr<Codec> codec_;
};

}  // namespace clary::serve
