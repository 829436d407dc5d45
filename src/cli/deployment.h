#pragma once

#include "cli/server_client.h"

namespace clary::cli {

// Of the instances that started at or after `since`, in seconds.
LogPrinter endpoint_log_printer(const std::string& endpoint, const json::value& since);

// If `clary deploy` made this configuration, deletes it with its model and the files that it uploaded.
void remove_deployment(const ServerClient& server, const fs::path& data_folder,
                       const std::string& config_name);

}  // namespace clary::cli
