#include "cli/server_client.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "api/client.h"
#include "base/log.h"
#include "base/time.h"
#include "cli/terminal.h"
#include "net/http_client.h"
#include "platform/service_error.h"

namespace clary::cli {

ServerClient::ServerClient(const fs::path& data_folder) : folder_(data_folder) {}

net::Response ServerClient::post(std::string_view service, net::Request request) const {
  try {
    return api::post_signed(endpoint_, keys_, service, std::move(request));
  } catch (const net::NetworkError&) {
    throw Error("no server answers at {}; start one with `clary server`", endpoint_);
  }
}

json::object ServerClient::call(std::string_view service, const std::string& target,
                                const json::object& input) const {
  const net::Response response =
      post(service, {.path = "/",
                     .body = to_json(input),
                     .headers = {{"Content-Type", "application/x-amz-json-1.1"}, {"X-Amz-Target", target}}});
  return std::move(parse_json(response.body, "the server's answer").as_object());
}

json::object ServerClient::sagemaker(const std::string& operation, const json::object& input) const {
  return call("sagemaker", "SageMaker." + operation, input);
}

json::object ServerClient::logs(const std::string& operation, const json::object& input) const {
  return call("logs", "Logs_20140328." + operation, input);
}

json::object ServerClient::call_on(const platform::Kind& kind, std::string_view verb, const std::string& name,
                                   json::object input) const {
  input[kind.member("Name")] = name;
  return sagemaker(fmt::format("{}{}", verb, kind.api_name), input);
}

std::optional<json::object> ServerClient::find(const platform::Kind& kind, const std::string& name) const {
  try {
    return call_on(kind, "Describe", name);
  } catch (const platform::ServiceError& refusal) {
    if (refusal.code != "ValidationException") throw;
    return std::nullopt;
  }
}

json::array ServerClient::list(const platform::Kind& kind, const std::string& member,
                               const std::string& status, int limit) const {
  json::array items;
  json::value token = "";
  while (!token.is_null() && std::ssize(items) < limit) {
    json::object page = sagemaker("List" + kind.member("s"),
                                  {{"StatusEquals", status},
                                   {"NextToken", token},
                                   {"MaxResults", std::min<int64_t>(100, limit - std::ssize(items))}});
    for (const json::value& item : page.at(member).as_array()) items.push_back(item);
    token = page["NextToken"];
  }
  if (!token.is_null()) log::info("these are the newest {}; --limit shows more", items.size());
  return items;
}

void LogPrinter::print_new_lines(const ServerClient& server) {
  json::array streams;
  for (json::value token = ""; !token.is_null();) {
    json::object page = server.logs(
        "DescribeLogStreams",
        {{"logGroupName", group}, {"logStreamNamePrefix", prefix}, {"limit", 1000}, {"nextToken", token}});
    std::ranges::copy_if(
        page.at("logStreams").as_array(), std::back_inserter(streams),
        [&](const json::value& stream) { return stream.at("creationTime").as_int64() >= since; });
    token = page["nextToken"];
  }
  std::ranges::stable_sort(streams, {},
                           [](const json::value& stream) { return stream.at("creationTime").as_int64(); });
  for (const json::value& stream : streams) {
    const std::string name = text_of(stream.at("logStreamName"));
    for (bool has_more = true; has_more;) {
      const json::object page = server.logs("GetLogEvents", {{"logGroupName", group},
                                                             {"logStreamName", name},
                                                             {"startFromHead", true},
                                                             {"nextToken", tokens[name]}});
      tokens[name] = text_of(page.at("nextForwardToken"));
      has_more = !page.at("events").as_array().empty();
      for (const json::value& event : page.at("events").as_array()) {
        const std::string message = text_of(event.at("message"));
        const std::string line = (streams.size() > 1 ? source_of(name) + ": " : "") +
                                 (is_aside || isatty(STDOUT_FILENO) ? printable(message) : message);
        if (is_aside) {
          log::write_line(line);
        } else {
          print_line(as_json ? to_json(json::object{{"host", source_of(name)},
                                                    {"timestamp", event.at("timestamp")},
                                                    {"message", message}})
                             : line);
        }
      }
    }
  }
  std::fflush(stdout);
}

void act_on_each(const std::vector<std::string>& names, const std::string& result, bool as_json,
                 const std::function<void(const std::string&)>& action) {
  std::string refusals;
  for (const std::string& name : names) {
    try {
      action(name);
      print_line(as_json ? to_json(json::object{{result, name}}) : fmt::format("{} {}", result, name));
    } catch (const InputError& error) {
      refusals.append(refusals.empty() ? "" : "\n").append(error.what());
    }
  }
  if (!refusals.empty()) throw InputError("{}", refusals);
}

std::string text_of(const json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : to_json(value);
}

std::string time_of(const json::value& seconds) {
  return format_time(std::llround(1000 * seconds.to_number<double>()), "%F %T UTC");
}

void print_section(std::string_view title, const Table& rows) {
  if (rows.empty()) return;
  print_line(fmt::format("\n{}", title));
  print_table(rows);
}

}  // namespace clary::cli
