#include "serve/invocation.h"

#include <algorithm>

#include "base/unicode.h"

namespace clary::serve {
namespace {

json::object fields_of(const net::Request& request) {
  require_utf8(request.body, body_name);
  json::value body = parse_json(without_bom(request.body), body_name);
  if (!body.is_object()) throw InputError("{} must be a JSON object", body_name);
  return std::move(body.get_object());
}

std::unique_ptr<Codec> read_request(const models::Model& model, const net::Request& request) {
  const Dialect dialect = dialect_of(request.path);
  if (model.config.table) {
    if (dialect != Dialect::toolkit)
      throw InputError("this is a table model; send it records at /invocations");
    return read_table_request(model, request);
  }
  if (dialect == Dialect::toolkit) return read_toolkit_request(model, request);
  return (dialect == Dialect::rerank ? read_rerank_request : read_embeddings_request)(model,
                                                                                      fields_of(request));
}

}  // namespace

Preference preference_of(const net::Request& request) {
  Dialect dialect = dialect_of(request.path);
  json::object fields;
  if (dialect != Dialect::toolkit) {
    fields = fields_of(request);
  } else if (request.body.find(R"("input")") != std::string::npos ||
             request.body.find(R"("query")") != std::string::npos) {
    try {
      fields = fields_of(request);
    } catch (const InputError&) {
      // It may be JSON Lines, CSV or a text.
      return {dialect};
    }
    dialect = dialect_of_fields(fields);
  }
  return {dialect, dialect == Dialect::toolkit ? "" : json_member<std::string>(fields, "model").value_or("")};
}

bool answers_dialect(const models::Model& model, Dialect dialect) {
  if (dialect == Dialect::rerank) return model.config.ranks();
  return dialect == Dialect::toolkit ||
         (model.config.task == models::Task::feature_extraction && !model.config.table);
}

net::Response error_for(std::string_view path, int status, std::string_view message) {
  if (dialect_of(path) != Dialect::openai_embeddings) return net::error_response(status, message);
  const json::object error{{"message", to_valid_utf8(message)},
                           {"type", status < 500 ? "invalid_request_error" : "server_error"},
                           {"param", nullptr},
                           {"code", nullptr}};
  return {status, "application/json", to_json(json::object{{"error", error}})};
}

Invocation::Invocation(const models::Model& model, const net::Request& request)
    : codec_(read_request(model, request)) {}

net::Response Invocation::respond() const {
  net::Response response = codec_->respond();
  const std::vector<models::Encoded>& inputs = codec_->encoded;
  const auto is_cut = [](const models::Encoded& input) { return input.truncated > 0; };
  if (const auto cut = std::ranges::find_if(inputs, is_cut); cut != inputs.end()) {
    response.headers.emplace_back(
        "X-Amzn-SageMaker-Custom-Attributes",
        fmt::format("truncated={},max_length={}", std::ranges::count_if(inputs, is_cut), cut->length()));
  }
  return response;
}

}  // namespace clary::serve
