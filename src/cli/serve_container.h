#pragma once

#include "net/http_server.h"
#include "serve/loader.h"

namespace clary::cli {

// The model of a SageMaker container, with its address and limits in `server`. An InputError if this is none.
// It may set HF_TOKEN, so it must run before any thread starts.
serve::ModelRequest read_container_settings(net::ServerOptions& server);

}  // namespace clary::cli
