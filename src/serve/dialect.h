#pragma once

#include <string_view>

#include "base/json.h"

namespace clary::serve {

// The family of payloads that a route takes.
enum class Dialect { toolkit, openai_embeddings, rerank };

Dialect dialect_of(std::string_view path);

// Of a JSON body sent to /invocations, which takes every kind because InvokeEndpoint reaches no other route.
Dialect dialect_of_fields(const json::object& fields);

}  // namespace clary::serve
