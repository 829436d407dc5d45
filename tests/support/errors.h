#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/error.h"

namespace clary {

// The message of the InputError that `action` throws, for EXPECT_THAT(..., HasSubstr(...)).
template <class Action>
std::string input_error_of(Action&& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace clary
