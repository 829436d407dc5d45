#pragma once

#include "api/service.h"

// What the pages need and AWS's APIs lack.
namespace clary::console {

json::object browse(const api::Call& call);
json::object preview(const api::Call& call);
json::object tensor_history(const api::Call& call);
json::object traffic_of(const api::Call& call, platform::Endpoints& endpoints);

}  // namespace clary::console
