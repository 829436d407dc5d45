#include "platform/tags.h"

#include "platform/service_error.h"

namespace clary::platform {

Tags tags_of(Database& database, const std::string& arn) {
  Tags tags;
  for (Rows rows = database.query("SELECT key, value FROM tags WHERE resource = ?1", arn); rows.next();)
    tags.emplace(rows.text(0), rows.text(1));
  return tags;
}

void change_tags(Database& database, const std::string& arn, const Tags& added,
                 const std::vector<std::string>& removed) {
  constexpr size_t max_tags = 50;
  for (const std::string& key : removed)
    database.execute("DELETE FROM tags WHERE resource = ?1 AND key = ?2", arn, key);
  for (const auto& [key, value] : added)
    database.execute("INSERT OR REPLACE INTO tags VALUES (?1, ?2, ?3)", arn, key, value);
  if (tags_of(database, arn).size() > max_tags)
    throw ServiceError(400, "ValidationException", "A resource may have at most {} tags", max_tags);
}

void remove_tags(Database& database, const std::string& arn) {
  database.execute("DELETE FROM tags WHERE resource = ?1", arn);
}

}  // namespace clary::platform
