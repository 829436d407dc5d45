#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "serve/catalog.h"

// The shapes that TorchServe's APIs share.
namespace clary::serve::torchserve {

// "/models/a/" is {"models", "a"}.
std::vector<std::string> steps_of(std::string_view path);

net::Response json_response(int status, const json::value& body);

// With TorchServe's name for the fault. A full queue is 503 there.
net::Response error_response(const std::exception& error);

NamedError no_such_route();
NamedError wrong_method();

}  // namespace clary::serve::torchserve
