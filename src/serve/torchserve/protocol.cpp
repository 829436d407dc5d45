#include "serve/torchserve/protocol.h"

#include <ranges>

#include "base/unicode.h"

namespace clary::serve::torchserve {

std::vector<std::string> steps_of(std::string_view path) {
  std::vector<std::string> steps;
  for (const auto step : std::views::split(path, '/')) {
    if (!step.empty()) steps.emplace_back(step.begin(), step.end());
  }
  return steps;
}

net::Response json_response(int status, const json::value& body) {
  return {status, "application/json", to_indented_json(body)};
}

net::Response error_response(const std::exception& error) {
  const int status = status_of(error) == 429 ? 503 : status_of(error);
  const char* type = status == 503   ? "ServiceUnavailableException"
                     : status >= 500 ? "InternalServerException"
                                     : "BadRequestException";
  if (const auto* named = dynamic_cast<const NamedError*>(&error)) type = named->type;
  return json_response(
      status, json::object{{"code", status}, {"type", type}, {"message", to_valid_utf8(error.what())}});
}

NamedError no_such_route() {
  return {404, "ResourceNotFoundException", "Requested resource is not found, please refer to API document."};
}

NamedError wrong_method() {
  return {405, "MethodNotAllowedException", "Requested method is not allowed, please refer to API document."};
}

}  // namespace clary::serve::torchserve
