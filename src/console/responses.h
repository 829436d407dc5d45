#pragma once

#include "base/json.h"
#include "net/http.h"

namespace clary::console {

// By default a browser may run nothing of it, and gives it none of the console's rights.
net::Response guarded(net::Response response, std::string_view policy = "sandbox");

net::Response json_response(const json::object& answer);

// For the exception being handled.
net::Response current_failure();

// One of the pages' own files, by its path under the root.
net::Response page_file(std::string_view path);

}  // namespace clary::console
