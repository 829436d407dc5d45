#include "serve/dialect.h"

namespace clary::serve {

Dialect dialect_of(std::string_view path) {
  if (path == "/v1/embeddings") return Dialect::openai_embeddings;
  return path == "/rerank" || path == "/v1/rerank" ? Dialect::rerank : Dialect::toolkit;
}

}  // namespace clary::serve
