#include "serve/dialect.h"

#include <boost/json/object.hpp>

#include "serve/invocation.h"

namespace clary::serve {

Dialect dialect_of(std::string_view path) {
  if (path == "/v1/embeddings") return Dialect::openai_embeddings;
  return path == "/rerank" || path == "/v1/rerank" ? Dialect::rerank : Dialect::toolkit;
}

std::string requested_model(const net::Request& request) {
  if (dialect_of(request.path) == Dialect::toolkit) return "";
  const json::value body = parse_json(request.body, "the request body");
  return body.is_object() ? json_member<std::string>(body.get_object(), "model").value_or("") : "";
}

bool answers_path(const models::Model& model, std::string_view path) {
  const Dialect dialect = dialect_of(path);
  return dialect == Dialect::toolkit ||
         model.config.task ==
             (dialect == Dialect::rerank ? models::Task::text_ranking : models::Task::feature_extraction);
}

net::Response error_for(std::string_view path, int status, std::string_view message) {
  net::Response response = net::error_response(status, message);
  if (dialect_of(path) != Dialect::openai_embeddings) return response;
  // From the usual body, where the message has been made valid UTF-8.
  const json::object error{{"message", parse_json(response.body, "an error").at("message")},
                           {"type", status < 500 ? "invalid_request_error" : "server_error"},
                           {"param", nullptr},
                           {"code", nullptr}};
  response.body = to_json(json::object{{"error", error}});
  return response;
}

}  // namespace clary::serve
