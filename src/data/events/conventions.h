#pragma once

#include "data/events/raw_table.h"
#include "data/events/schema.h"

namespace clary::data {

// How this table writes dates and numbers: as the user says, else as its unambiguous cells show, else
// as the training file did. If a cell stays ambiguous, an InputError names the option.
Conventions settle_conventions(const RawTable& table, const Schema& schema, const Conventions& named);

}  // namespace clary::data
