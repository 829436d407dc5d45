#include "platform/listing.h"

#include <fmt/core.h>

#include <array>

namespace clary::platform {

Listed listed_of(const Rows& row) {
  return {row.integer(0), std::string(row.text(1)), std::string(row.text(2)), row.integer(3), row.integer(4)};
}

std::string listing_indexes(std::string_view table) {
  return fmt::format(R"(
CREATE UNIQUE INDEX {0}_by_name ON {0} (kind, name);
CREATE INDEX {0}_by_creation ON {0} (kind, created, name);
CREATE INDEX {0}_by_status ON {0} (kind, status, name);
CREATE INDEX {0}_by_status_and_creation ON {0} (kind, status, created, name);
)",
                     table);
}

// Each order has an index, and a page starts from the last one's key, so no page reads the whole table.
Rows query_page(Database& database, std::string_view table, std::string_view columns,
                const ListQuery& query) {
  struct Ordering {
    std::string_view columns;
    std::string_view last_values;
    std::string_view sort;
  };
  constexpr std::array<Ordering, 3> orderings{{{"created, name", "?7, ?8", "created {0}, name {0}"},
                                               {"name", "?8", "name {0}"},
                                               {"status, name", "?9, ?8", "status {0}, name {0}"}}};
  const Ordering& ordering = orderings.at(static_cast<size_t>(query.order));
  const std::string sql = fmt::format(
      R"(SELECT {} FROM {} WHERE kind = ?11 AND {} AND instr(lower(name), lower(?2)) AND {}
         AND +modified > ?5 AND +modified < ?6 AND {} ORDER BY {} LIMIT ?10)",
      columns, table, query.status.empty() ? "1" : "status = ?1",
      query.order == ListQuery::Order::creation && !query.after ? "created > ?3 AND created < ?4"
                                                                : "+created > ?3 AND +created < ?4",
      query.after
          ? fmt::format("({}) {} ({})", ordering.columns, query.descending ? '<' : '>', ordering.last_values)
          : "1",
      fmt::format(fmt::runtime(ordering.sort), query.descending ? "DESC" : "ASC"));
  const Listed last = query.after.value_or(Listed{});
  return database.query(sql, query.status, query.name_contains, query.created_after, query.created_before,
                        query.modified_after, query.modified_before, last.created, last.name, last.status,
                        query.limit, query.kind.id);
}

}  // namespace clary::platform
