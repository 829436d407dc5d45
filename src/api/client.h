#pragma once

#include <string>

#include "base/json.h"
#include "platform/identity.h"

namespace clary::api {

// Calls a server's JSON services, signed, and never through a proxy. A refusal is a
// platform::ServiceError, and an unreachable server a net::NetworkError.
json::object call_service(const std::string& endpoint, const platform::Keys& keys,
                          std::string_view signing_name, const std::string& target,
                          const json::object& input);

}  // namespace clary::api
