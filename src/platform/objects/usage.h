#pragma once

#include "platform/database.h"
#include "platform/objects/object.h"

namespace clary::platform {

struct Usage {
  int64_t objects = 0;
  // A copy counts again, though it shares its source's bytes.
  int64_t bytes = 0;
};

Usage usage_under(Database& database, const Location& prefix);

}  // namespace clary::platform
