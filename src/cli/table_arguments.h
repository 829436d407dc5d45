#pragma once

#include "cli/arguments.h"
#include "train/table_options.h"

namespace clary::cli {

// How to read a table's ambiguous dates and numbers.
void add_conventions(CLI::App& command, data::Conventions& conventions);

void add_table_training(CLI::App& command, train::TableOptions& options);

}  // namespace clary::cli
