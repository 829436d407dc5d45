#pragma once

#include "train/table_data.h"

namespace clary::train {

// Warns of each field that alone all but settles a label, and of times that lie after their own row.
void warn_of_giveaways(const models::Config& config, const TableData& training);

}  // namespace clary::train
