#include "platform/resource_store.h"

namespace clary::platform {

ServiceError missing_resource(const Kind& kind, std::string_view name) {
  return {400, "ValidationException", "Could not find {} \"{}\".", kind.title, name};
}

Resource ResourceStore::create(const Kind& kind, const std::string& name, std::string_view status,
                               const json::object& document, const Tags& tags) {
  Transaction transaction(database_);
  if (database_.execute(R"(INSERT INTO resources (kind, name, status, document, created, modified)
                           VALUES (?1, ?2, ?3, ?4, ?5, ?5) ON CONFLICT DO NOTHING)",
                        kind.id, name, status, to_json(document), now_in_milliseconds()) == 0) {
    throw ServiceError(400, "ValidationException", "Cannot create already existing {} \"{}\".", kind.title,
                       kind.arn(name));
  }
  change_tags(database_, kind.arn(name), tags);
  // What is stored must be readable later, and may be nested deeper than its request was.
  Resource created = get(kind, name);
  transaction.commit();
  return created;
}

Resource ResourceStore::get(const Kind& kind, const std::string& name) {
  static const std::string sql =
      fmt::format("SELECT {}, document FROM resources WHERE kind = ?1 AND name = ?2", listed_columns);
  Rows rows = database_.query(sql, kind.id, name);
  if (!rows.next()) throw missing_resource(kind, name);
  return {listed_of(rows), std::move(parse_json(rows.text(5), kind.title).as_object())};
}

std::vector<Listed> ResourceStore::list(const ListQuery& query) {
  std::vector<Listed> page;
  for (Rows rows = query_page(database_, "resources", listed_columns, query); rows.next();)
    page.push_back(listed_of(rows));
  return page;
}

void ResourceStore::update(const Listed& resource, const json::object& document) {
  database_.execute("UPDATE resources SET status = ?2, modified = ?3, document = ?4 WHERE id = ?1",
                    resource.id, resource.status, resource.modified, to_json(document));
}

void ResourceStore::remove(const Kind& kind, const std::string& name) {
  Transaction transaction(database_);
  if (database_.execute("DELETE FROM resources WHERE kind = ?1 AND name = ?2", kind.id, name) == 0)
    throw missing_resource(kind, name);
  remove_tags(database_, kind.arn(name));
  transaction.commit();
}

}  // namespace clary::platform
