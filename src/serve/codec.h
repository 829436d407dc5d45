#pragma once

#include <memory>

#include "base/error.h"
#include "net/http.h"
#include "serve/answers.h"

namespace clary::serve {

inline constexpr size_t max_inputs_per_request = 10'000;
// Token classification keeps a result for each.
inline constexpr int max_tagged_tokens_per_request = 1 << 18;
// The numbers in all of a response's vectors.
inline constexpr int64_t max_values_per_response = 1 << 22;

inline constexpr std::string_view body_name = "the request body";

// A fault in a request that has a more exact status than 400.
class RequestError : public InputError {
 public:
  RequestError(int http_status, std::string_view message) : InputError("{}", message), status(http_status) {}

  int status;
};

// One request in one family of payloads. It is read and tokenized when it is made.
class Codec {
 public:
  explicit Codec(const models::Model& served) : model(served) {}
  virtual ~Codec() = default;

  // Once `encoded` is scored.
  virtual net::Response respond() const = 0;

  const models::Model& model;
  std::vector<models::Encoded> encoded;

 protected:
  static void require_room_for(size_t inputs);
  // Adds an input, within a request's limits.
  void keep(models::Encoded input, bool may_be_cut);
  int64_t token_count() const;

 private:
  int64_t values_ = 0;
};

// The Hugging Face inference toolkit's JSON, and JSON Lines, CSV and plain text. A JSON body in the
// shape of one of the other two is passed on to it.
std::unique_ptr<Codec> read_toolkit_request(const models::Model& model, const net::Request& request);
// Records in JSON, JSON Lines or CSV, for a table model.
std::unique_ptr<Codec> read_table_request(const models::Model& model, const net::Request& request);
// OpenAI's.
std::unique_ptr<Codec> read_embeddings_request(const models::Model& model, const json::object& fields);
// That of Text Embeddings Inference, or Cohere's and Jina's.
std::unique_ptr<Codec> read_rerank_request(const models::Model& model, const json::object& fields);

}  // namespace clary::serve
