#include "platform/logs/log_store.h"

#include "platform/service_error.h"

namespace clary::platform {

LogStore::LogStore(Database& database, fs::path folder) : database_(database), folder_(std::move(folder)) {
  fs::create_directories(folder_);
}

bool LogStore::create_group(const std::string& name) {
  return database_.execute("INSERT OR IGNORE INTO log_groups VALUES (?1, ?2)", name, now_in_milliseconds()) >
         0;
}

void LogStore::require_group(const std::string& name) {
  if (!database_.query("SELECT 1 FROM log_groups WHERE name = ?1", name).next()) {
    throw ServiceError(400, "ResourceNotFoundException", "The specified log group does not exist.");
  }
}

bool LogStore::create_stream(const std::string& group, const std::string& name) {
  require_group(group);
  return database_.execute("INSERT OR IGNORE INTO log_streams (log_group, name, created) VALUES (?1, ?2, ?3)",
                           group, name, now_in_milliseconds()) > 0;
}

// No UTF-8 has the byte 0xFF, so a prefix followed by it sorts after all that the prefix starts.
std::vector<LogGroup> LogStore::groups(const std::string& prefix, const std::string& after, int limit) {
  std::vector<LogGroup> groups;
  for (Rows rows = database_.query("SELECT name, created FROM log_groups WHERE name >= ?1 AND name < ?2 AND "
                                   "name > ?3 ORDER BY name LIMIT ?4",
                                   prefix, prefix + '\xFF', after, limit);
       rows.next();) {
    groups.push_back({std::string(rows.text(0)), rows.integer(1)});
  }
  return groups;
}

LogStream LogStore::stream_of(const Rows& row) const {
  return {row.integer(0), std::string(row.text(1)), row.integer(2),
          folder_ / fmt::format("{}.log", row.integer(0))};
}

std::vector<LogStream> LogStore::streams(const std::string& group, const std::string& prefix) {
  require_group(group);
  std::vector<LogStream> streams;
  for (Rows rows = database_.query("SELECT id, name, created FROM log_streams WHERE log_group = ?1 AND name "
                                   ">= ?2 AND name < ?3 ORDER BY name",
                                   group, prefix, prefix + '\xFF');
       rows.next();) {
    streams.push_back(stream_of(rows));
  }
  return streams;
}

LogStream LogStore::stream(const std::string& group, const std::string& name) {
  require_group(group);
  Rows rows = database_.query("SELECT id, name, created FROM log_streams WHERE log_group = ?1 AND name = ?2",
                              group, name);
  if (!rows.next())
    throw ServiceError(400, "ResourceNotFoundException", "The specified log stream does not exist.");
  return stream_of(rows);
}

void LogStore::remove_streams(const std::string& group, const std::string& prefix) {
  for (const LogStream& stream : streams(group, prefix)) {
    fs::remove(stream.file);
    database_.execute("DELETE FROM log_streams WHERE id = ?1", stream.id);
  }
}

}  // namespace clary::platform
