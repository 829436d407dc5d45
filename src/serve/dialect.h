#pragma once

#include <string_view>

namespace clary::serve {

// The family of payloads that a route takes.
enum class Dialect { toolkit, openai_embeddings, rerank };

Dialect dialect_of(std::string_view path);

}  // namespace clary::serve
