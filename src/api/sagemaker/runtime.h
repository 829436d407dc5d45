#pragma once

#include <functional>
#include <optional>

#include "api/service.h"
#include "net/http.h"

// InvokeEndpoint, which has a REST protocol of its own.
namespace clary::api {

bool is_invocation(const net::Request& head);

// `answer` is called once, on any thread. What cannot be passed on is thrown instead.
void invoke_endpoint(platform::Endpoints& endpoints, net::Request request, std::function<bool()> abandoned,
                     std::function<void(net::Response)> answer);

}  // namespace clary::api
