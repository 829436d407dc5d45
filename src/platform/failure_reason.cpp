#include "platform/failure_reason.h"

#include <algorithm>
#include <csignal>

#include "base/unicode.h"
#include "platform/service_error.h"

namespace clary::platform {

std::string as_failure_reason(std::string_view text) {
  const std::string valid = to_valid_utf8(text);
  const CodePointIndex index(valid);
  return std::string(index.slice(0, std::min(index.size(), 1024)));
}

std::string failure_reason_of(const std::exception& error) {
  const auto* refusal = dynamic_cast<const ServiceError*>(&error);
  const bool is_users =
      dynamic_cast<const InputError*>(&error) != nullptr && (refusal == nullptr || refusal->status < 500);
  return fmt::format("{}: {}", is_users ? "ClientError" : "InternalServerError", error.what());
}

std::string describe_exit(int exit_code) {
  return fmt::format("exit code: {}{}", exit_code,
                     exit_code == 128 + SIGKILL ? " (killed, as happens when memory runs out)" : "");
}

}  // namespace clary::platform
