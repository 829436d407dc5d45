#pragma once

#include "base/error.h"
#include "net/http.h"
#include "serve/answers.h"

namespace clary::serve {

inline constexpr size_t max_inputs_per_request = 10'000;
// Token classification keeps a result for each.
inline constexpr int max_tagged_tokens_per_request = 1 << 18;

// A fault in a request that has a more exact status than 400.
class RequestError : public InputError {
 public:
  RequestError(int http_status, std::string_view message) : InputError("{}", message), status(http_status) {}

  int status;
};

// The "model" that the body names on /v1/embeddings, /rerank or /v1/rerank. Empty if there is none.
std::string requested_model(const net::Request& request);

// Whether the model's task suits the route. Any model suits /invocations.
bool answers_path(const models::Model& model, std::string_view path);

// An error in the shape that the route's clients expect.
net::Response error_for(std::string_view path, int status, std::string_view message);

// One POST to /invocations: read, checked and tokenized, then answered once it is scored.
class Invocation {
 public:
  Invocation(const models::Model& model, const net::Request& request);

  const models::Model& model() const { return model_; }
  std::vector<models::Encoded>& encoded() { return encoded_; }

  net::Response respond() const;

 private:
  enum class Layout {
    // A list with an answer for each input.
    list,
    // The only input's answer alone.
    bare,
    // A list of records, one a line unless JSON is asked for.
    records,
  };

  void read_json(std::string_view body);
  void read_json_lines(std::string_view body);
  void read_csv(std::string_view body);
  void add(data::Example input);
  void encode();

  const models::Model& model_;
  Parameters parameters_;
  Layout layout_ = Layout::list;
  bool answers_in_lines_ = false;
  std::vector<data::Example> inputs_;
  std::vector<models::Encoded> encoded_;
};

}  // namespace clary::serve
