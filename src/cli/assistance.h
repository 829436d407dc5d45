#pragma once

#include "cli/arguments.h"

// Help with typing commands.
namespace clary::cli {

// After a failed parse: a line for each word that was not understood and is near one that would be.
std::string suggestions_for(const CLI::App& app);

void add_completion(CLI::App& app);

}  // namespace clary::cli
