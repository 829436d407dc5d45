#include "platform/objects/usage.h"

namespace clary::platform {

Usage usage_under(Database& database, const Location& prefix) {
  // No byte of UTF-8 is as high.
  const std::string end = prefix.key + '\xFF';
  Rows rows =
      database.query("SELECT count(*), sum(size) FROM objects WHERE bucket = ?1 AND key >= ?2 AND key < ?3",
                     prefix.bucket, prefix.key, end);
  rows.next();
  return {rows.integer(0), rows.integer(1)};
}

}  // namespace clary::platform
