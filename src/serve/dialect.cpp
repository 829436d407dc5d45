#include "serve/dialect.h"

namespace clary::serve {

Dialect dialect_of(std::string_view path) {
  if (path == "/v1/embeddings") return Dialect::openai_embeddings;
  return path == "/rerank" || path == "/v1/rerank" ? Dialect::rerank : Dialect::toolkit;
}

Dialect dialect_of_fields(const json::object& fields) {
  if (fields.contains("inputs")) return Dialect::toolkit;
  if (fields.contains("query")) return Dialect::rerank;
  return fields.contains("input") ? Dialect::openai_embeddings : Dialect::toolkit;
}

}  // namespace clary::serve
