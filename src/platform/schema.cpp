#include "platform/schema.h"

#include <array>

#include "platform/listing.h"
#include "platform/objects/tables.h"

namespace clary::platform {
namespace {

// Times are milliseconds since 1970.
constexpr const char* sagemaker_tables = R"(
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  request TEXT NOT NULL,
  status TEXT NOT NULL,
  claimed INTEGER NOT NULL DEFAULT 0,
  failure_reason TEXT NOT NULL DEFAULT '',
  environment TEXT NOT NULL DEFAULT '',
  access_key TEXT NOT NULL UNIQUE,
  secret_key TEXT NOT NULL,
  created INTEGER NOT NULL,
  modified INTEGER NOT NULL,
  started INTEGER NOT NULL DEFAULT 0,
  ended INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX active_jobs ON jobs (id) WHERE ended = 0;
CREATE TABLE job_transitions (
  id INTEGER PRIMARY KEY,
  job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
  status TEXT NOT NULL,
  message TEXT NOT NULL,
  time INTEGER NOT NULL
);
CREATE INDEX transitions_by_job ON job_transitions (job, id);
CREATE TABLE job_metrics (
  job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
  name TEXT NOT NULL,
  value REAL NOT NULL,
  time INTEGER NOT NULL,
  PRIMARY KEY (job, name)
) WITHOUT ROWID;
CREATE TABLE job_rules (
  job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
  name TEXT NOT NULL,
  status TEXT NOT NULL,
  details TEXT NOT NULL,
  time INTEGER NOT NULL,
  PRIMARY KEY (job, name)
) WITHOUT ROWID;
CREATE TABLE resources (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  status TEXT NOT NULL,
  document TEXT NOT NULL,
  created INTEGER NOT NULL,
  modified INTEGER NOT NULL
);
CREATE TABLE tags (
  resource TEXT NOT NULL,
  key TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (resource, key)
) WITHOUT ROWID;
)";

constexpr const char* log_tables = R"(
CREATE TABLE log_groups (name TEXT PRIMARY KEY, created INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE log_streams (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  log_group TEXT NOT NULL REFERENCES log_groups,
  name TEXT NOT NULL,
  created INTEGER NOT NULL,
  UNIQUE (log_group, name)
);
CREATE TABLE metric_series (
  id INTEGER PRIMARY KEY,
  namespace TEXT NOT NULL,
  dimensions TEXT NOT NULL,
  name TEXT NOT NULL,
  UNIQUE (namespace, dimensions, name)
);
CREATE TABLE metric_seconds (
  series INTEGER NOT NULL REFERENCES metric_series ON DELETE CASCADE,
  time INTEGER NOT NULL,
  count REAL NOT NULL,
  sum REAL NOT NULL,
  minimum REAL NOT NULL,
  maximum REAL NOT NULL,
  PRIMARY KEY (series, time)
) WITHOUT ROWID;
)";

}  // namespace

std::span<const std::string> migrations() {
  static const std::array steps{std::string(object_tables) + sagemaker_tables + listing_indexes("jobs") +
                                listing_indexes("resources") + log_tables};
  return steps;
}

}  // namespace clary::platform
