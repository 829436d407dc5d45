#pragma once

#include <optional>
#include <string>

#include "base/time.h"
#include "platform/database.h"
#include "platform/kinds.h"

namespace clary::platform {

// What jobs and the other resources have in common.
struct Listed {
  int64_t id = 0;
  std::string name;
  std::string status;
  Milliseconds created = 0;
  Milliseconds modified = 0;
};

inline constexpr std::string_view listed_columns = "id, name, status, created, modified";

// From a row that starts with `listed_columns`.
Listed listed_of(const Rows& row);

struct ListQuery {
  enum class Order { creation, name, status };

  Kind kind;
  Order order = Order::creation;
  bool descending = true;
  std::string status;
  std::string name_contains;
  Milliseconds created_after = 0;
  Milliseconds created_before = INT64_MAX;
  Milliseconds modified_after = 0;
  Milliseconds modified_before = INT64_MAX;
  // The last of the page before.
  std::optional<Listed> after;
  int limit = 100;
};

// The indexes that `table` needs for query_page.
std::string listing_indexes(std::string_view table);

Rows query_page(Database& database, std::string_view table, std::string_view columns, const ListQuery& query);

}  // namespace clary::platform
