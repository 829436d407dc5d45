#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace clary {

// A failure of the machine or of Clary: exit code 1, HTTP 500.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// A fault in what the user supplied; the message says what to change. Exit code 2, HTTP 400.
class InputError : public Error {
 public:
  using Error::Error;
};

}  // namespace clary
