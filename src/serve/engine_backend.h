#pragma once

#include <memory>

#include "serve/backend.h"
#include "serve/batcher.h"

namespace clary::serve {

// Runs a trial inference. The model stays loaded until its last call is answered.
std::unique_ptr<Backend> make_engine_backend(std::shared_ptr<const models::Model> model, Batcher& batcher);

}  // namespace clary::serve
