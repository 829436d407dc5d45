#pragma once

#include "net/http.h"

// The SDK looks a Hugging Face id up in JumpStart's catalogue, an object in S3, and gives up if it cannot
// read that. So there is one, with nothing real in it.
namespace clary::api {

bool asks_for_jumpstart_catalogue(const net::Request& head);
net::Response jumpstart_catalogue();

}  // namespace clary::api
