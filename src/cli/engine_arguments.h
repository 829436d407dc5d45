#pragma once

#include "cli/arguments.h"
#include "cli/commands.h"

// What the argument files of the engine's commands share.
namespace clary::cli {

void add_precision(CLI::App& command, std::optional<nn::Precision>& precision);
void add_serve_command(CLI::App& app);

}  // namespace clary::cli
