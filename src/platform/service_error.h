#pragma once

#include <string>

#include "base/error.h"

namespace clary::platform {

// A refusal with the status and code that AWS gives it. Each protocol writes it in its own way.
class ServiceError : public InputError {
 public:
  template <class... Args>
  ServiceError(int http_status, std::string error_code, fmt::format_string<Args...> format, Args&&... args)
      : InputError(format, std::forward<Args>(args)...), status(http_status), code(std::move(error_code)) {}

  int status;
  std::string code;
};

}  // namespace clary::platform
