#pragma once

#include "base/error.h"

namespace clary::models {

// A model that transformers can run and the engine cannot, as opposed to a missing or damaged one.
class UnsupportedModel : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace clary::models
