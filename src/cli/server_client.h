#pragma once

#include <map>

#include "base/json.h"
#include "net/http.h"
#include "platform/data_folder.h"
#include "platform/kinds.h"

// What the commands that talk to a server share.
namespace clary::cli {

class ServerClient {
 public:
  // An empty folder means the usual one.
  explicit ServerClient(const fs::path& data_folder);

  json::object sagemaker(const std::string& operation, const json::object& input) const;
  json::object logs(const std::string& operation, const json::object& input) const;
  net::Response post(std::string_view service, net::Request request) const;

  // An operation such as Describe, on one resource.
  json::object call_on(const platform::Kind& kind, std::string_view verb, const std::string& name,
                       json::object input = {}) const;
  // Nothing if there is no such resource.
  std::optional<json::object> find(const platform::Kind& kind, const std::string& name) const;
  // Newest first. Says so if there are more.
  json::array list(const platform::Kind& kind, const std::string& member, const std::string& status,
                   int limit) const;

 private:
  json::object call(std::string_view service, const std::string& target, const json::object& input) const;

  platform::DataFolder folder_;
  std::string endpoint_ = folder_.endpoint();
  platform::Keys keys_ = folder_.owner_keys();
};

// Prints some of a log group's streams as they grow.
struct LogPrinter {
  void print_new_lines(const ServerClient& server);

  std::string group;
  std::string prefix;
  // Streams made before this are left out.
  int64_t since = 0;
  bool as_json = false;
  // As progress, on standard error.
  bool is_aside = false;
  // From a stream's name, what to show beside its lines when there are several.
  std::function<std::string(const std::string& stream)> source_of;
  std::map<std::string, std::string> tokens;
};

// One name's refusal does not keep the others from their turn.
void act_on_each(const std::vector<std::string>& names, const std::string& result, bool as_json,
                 const std::function<void(const std::string&)>& action);

using Table = std::vector<std::vector<std::string>>;

std::string text_of(const json::value& value);
std::string time_of(const json::value& seconds);
void print_section(std::string_view title, const Table& rows);

}  // namespace clary::cli
