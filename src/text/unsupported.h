#pragma once

#include "base/error.h"

namespace clary::text {

// A valid tokenizer of a kind that is not implemented here.
class UnsupportedTokenizer : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace clary::text
