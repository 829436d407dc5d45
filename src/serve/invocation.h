#pragma once

#include "serve/codec.h"

namespace clary::serve {

// The "model" that the body names on /v1/embeddings, /rerank or /v1/rerank. Empty if there is none.
std::string requested_model(const net::Request& request);

// Whether the model's task suits the route. Any model suits /invocations.
bool answers_path(const models::Model& model, std::string_view path);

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
