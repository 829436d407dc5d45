#pragma once

#include "api/service.h"
#include "net/http.h"
#include "net/url.h"

// AWS's JSON and query protocols, for any Service. Refusals are thrown.
namespace clary::api {

net::Response answer_json(const Service& service, platform::Platform& platform, const net::Request& request);
net::Response answer_query(const Service& service, platform::Platform& platform, const net::Request& request,
                           const std::string& request_id);

// A.member.1.B=x becomes {"A": [{"B": "x"}]}.
json::object form_to_json(const net::Parameters& form);

}  // namespace clary::api
