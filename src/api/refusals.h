#pragma once

#include <string_view>

#include "net/http.h"
#include "platform/service_error.h"

namespace clary::api {

enum class Protocol { s3, json, query };

// As far as a request's head shows it, for requests that name no service of ours.
Protocol apparent_protocol(const net::Request& head);

// The exception being handled, as a refusal. An InputError gets `invalid_input_code`; a failure of
// Clary's own is logged.
platform::ServiceError current_refusal(std::string_view invalid_input_code);

// Refusals of a signature carry S3's codes, and get the protocol's own here.
net::Response refusal_response(Protocol protocol, const platform::ServiceError& refusal,
                               const std::string& request_id);

}  // namespace clary::api
