#pragma once

#include <string>

#include "base/json.h"
#include "net/http.h"
#include "platform/identity.h"

namespace clary::api {

// Posts to a server, signed, and never through a proxy. A refusal is a platform::ServiceError, and an
// unreachable server a net::NetworkError.
net::Response post_signed(const std::string& endpoint, const platform::Keys& keys,
                          std::string_view signing_name, net::Request request);

}  // namespace clary::api
