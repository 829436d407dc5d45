#pragma once

#include <string>
#include <vector>

#include "base/time.h"
#include "platform/database.h"

namespace clary::platform {

struct LogGroup {
  std::string name;
  Milliseconds created = 0;
};

struct LogStream {
  int64_t id = 0;
  std::string name;
  Milliseconds created = 0;
  fs::path file;
};

// The names of log groups and streams; their events are in files. Refusals are ServiceErrors.
class LogStore {
 public:
  LogStore(Database& database, fs::path folder);

  // Both are false if it was there already.
  bool create_group(const std::string& name);
  bool create_stream(const std::string& group, const std::string& name);

  // In order of name, after `after`.
  std::vector<LogGroup> groups(const std::string& prefix, const std::string& after, int limit);
  // In order of name.
  std::vector<LogStream> streams(const std::string& group, const std::string& prefix);
  LogStream stream(const std::string& group, const std::string& name);

  void remove_streams(const std::string& group, const std::string& prefix);

 private:
  void require_group(const std::string& name);
  LogStream stream_of(const Rows& row) const;

  Database& database_;
  fs::path folder_;
};

}  // namespace clary::platform
