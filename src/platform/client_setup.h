#pragma once

#include "base/process.h"
#include "platform/identity.h"

// What makes AWS's clients talk to a Clary server and to nothing else, in a user's shell or in a job.
namespace clary::platform {

void install_client_files(const fs::path& folder);

// Points `variables` at the server, with the installed files seen at `folder`.
void point_clients_at(const std::string& endpoint, const Keys& keys, const fs::path& folder,
                      Variables& variables);

// Puts `entry` at the front of a list such as PATH, once.
void prepend_entry(std::string& list, const std::string& entry, char separator = ':');

}  // namespace clary::platform
