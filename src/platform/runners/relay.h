#pragma once

namespace clary::platform {

// Listens on a Unix socket, and passes each connection on to a loopback port, until the process ends.
void start_relay(const char* socket_path, int port);

}  // namespace clary::platform
