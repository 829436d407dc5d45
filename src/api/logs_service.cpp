#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "api/service.h"
#include "platform/fields.h"
#include "platform/logs/log_search.h"
#include "platform/platform.h"
#include "platform/service_error.h"

namespace clary::api {
namespace {

using namespace platform;

constexpr int max_events = 10'000;
constexpr Milliseconds latest_time = 9'999'999'999'999;

std::string group_arn(const std::string& group) {
  return fmt::format("arn:aws:logs:{}:{}:log-group:{}", region, account_id, group);
}

std::string group_of(Fields& request) {
  if (!request.has("logGroupIdentifier")) return request.required_text("logGroupName", 512);
  constexpr std::string_view kind = ":log-group:";
  const std::string identifier = request.text("logGroupIdentifier", 2048);
  const size_t position = identifier.find(kind);
  return position == std::string::npos ? identifier : identifier.substr(position + kind.size());
}

json::object created_unless_present(bool created, std::string_view kind) {
  if (!created)
    throw ServiceError(400, "ResourceAlreadyExistsException", "The specified log {} already exists", kind);
  return {};
}

json::object create_log_group(const Call& call) {
  return created_unless_present(
      call.platform.logs.create_group(Fields(call.input).required_text("logGroupName", 512)), "group");
}

json::object create_log_stream(const Call& call) {
  Fields request(call.input);
  return created_unless_present(
      call.platform.logs.create_stream(group_of(request), request.required_text("logStreamName", 512)),
      "stream");
}

json::object put_log_events(const Call& call) {
  Fields request(call.input);
  const LogStream stream =
      call.platform.logs.stream(group_of(request), request.required_text("logStreamName", 512));
  std::vector<LogEvent> events;
  for (Fields& event : request.objects("logEvents", max_events)) {
    const auto time = event.integer("timestamp", 0, now_in_milliseconds() + 2 * 3'600'000);
    if (!time || (!events.empty() && *time < events.back().time))
      event.fail("timestamp", "is required, and must be in chronological order");
    if (events.emplace_back(LogEvent{*time, event.required_text("message", max_event_bytes)}).message.size() >
        max_event_bytes) {
      event.fail("message", fmt::format("must have at most {} bytes", max_event_bytes));
    }
  }
  append_events(stream.file, events, true);
  return {};
}

json::object describe_log_groups(const Call& call) {
  Fields request(call.input);
  const auto limit = static_cast<int>(request.integer("limit", 1, 50).value_or(50));
  const std::vector<LogGroup> groups =
      call.platform.logs.groups(request.text("logGroupNamePrefix"), request.text("nextToken"), limit + 1);
  request.refuse_others();
  json::object page;
  if (std::ssize(groups) > limit) page["nextToken"] = groups[limit - 1].name;
  json::array& described = page["logGroups"].emplace_array();
  for (const LogGroup& group : std::span(groups).first(std::min<size_t>(groups.size(), limit))) {
    described.emplace_back(json::object{{"logGroupName", group.name},
                                        {"creationTime", group.created},
                                        {"arn", group_arn(group.name) + ":*"}});
  }
  return page;
}

// The times of the first and last events; both 0 if there are none.
std::pair<Milliseconds, Milliseconds> time_span_of(const LogStream& stream) {
  const LogReader reader(stream.file);
  if (reader.end() == 0) return {0, 0};
  return {reader.time_at(0), reader.time_at(reader.start_of_event(reader.end() - 1))};
}

json::object describe_log_streams(const Call& call) {
  Fields request(call.input);
  const std::string group = group_of(request);
  std::vector<LogStream> streams = call.platform.logs.streams(group, request.text("logStreamNamePrefix"));
  if (request.choice("orderBy", {"LogStreamName", "LastEventTime"}) == "LastEventTime") {
    std::map<int64_t, Milliseconds> last_times;
    for (const LogStream& stream : streams) last_times[stream.id] = time_span_of(stream).second;
    std::ranges::sort(streams, {},
                      [&](const LogStream& stream) { return std::pair(last_times[stream.id], stream.id); });
  }
  if (request.flag("descending")) std::ranges::reverse(streams);
  const int64_t first = std::min(request.integer("nextToken", 0, INT32_MAX).value_or(0), std::ssize(streams));
  // SDK v2 asks for one stream for each instance, which may be over AWS's limit of 50.
  const int64_t end = std::min(first + request.integer("limit", 1, 1000).value_or(50), std::ssize(streams));
  request.refuse_others();
  json::object page;
  if (end < std::ssize(streams)) page["nextToken"] = std::to_string(end);
  json::array& described = page["logStreams"].emplace_array();
  for (const LogStream& stream : std::span(streams).subspan(first, end - first)) {
    json::object entry{{"logStreamName", stream.name},
                       {"creationTime", stream.created},
                       {"arn", group_arn(group) + ":log-stream:" + stream.name}};
    if (const auto [earliest, latest] = time_span_of(stream); latest != 0) {
      entry["firstEventTimestamp"] = earliest;
      entry["lastEventTimestamp"] = entry["lastIngestionTime"] = latest;
    }
    described.emplace_back(std::move(entry));
  }
  return page;
}

json::object describe(const LogEvent& event) {
  return {{"timestamp", event.time}, {"message", event.message}, {"ingestionTime", event.time}};
}

// A token is a direction and a position, so an empty page gives back the token that asked for it.
json::object get_log_events(const Call& call) {
  Fields request(call.input);
  LogReader reader(
      call.platform.logs.stream(group_of(request), request.required_text("logStreamName", 512)).file);
  const auto limit = static_cast<int>(request.integer("limit", 1, max_events).value_or(max_events));
  const int64_t floor = reader.position_of(request.integer("startTime", 0, latest_time).value_or(0));
  const std::optional<Milliseconds> end_time = request.integer("endTime", 0, latest_time);
  const int64_t ceiling = std::max(floor, end_time ? reader.position_of(*end_time) : reader.end());
  char direction = request.flag("startFromHead") ? 'f' : 'b';
  int64_t position = direction == 'f' ? floor : ceiling;
  if (request.has("nextToken") &&
      std::sscanf(request.text("nextToken").c_str(), "%c/%18" SCNd64, &direction, &position) != 2)
    request.fail("nextToken", "is not valid");
  request.ignore({"unmask"});
  request.refuse_others();

  position = reader.start_of_event(std::clamp(position, floor, ceiling));
  const int64_t end = direction == 'f' ? std::min(ceiling, position + max_page_bytes) : position;
  const int64_t first = position =
      direction == 'f' ? position : reader.step_back(position, limit, max_page_bytes, floor);
  json::array events;
  while (position < end && std::ssize(events) < limit) events.emplace_back(describe(reader.read(position)));
  return {{"events", std::move(events)},
          {"nextForwardToken", fmt::format("f/{}", position)},
          {"nextBackwardToken", fmt::format("b/{}", first)}};
}

json::object filter_log_events(const Call& call) {
  Fields request(call.input);
  std::vector<LogStream> streams =
      call.platform.logs.streams(group_of(request), request.text("logStreamNamePrefix"));
  if (const std::vector<std::string> names = request.texts("logStreamNames", 100); !names.empty()) {
    std::erase_if(streams,
                  [&](const LogStream& stream) { return std::ranges::count(names, stream.name) == 0; });
  }
  LogCursor from{request.integer("startTime", 0, latest_time).value_or(0)};
  if (request.has("nextToken") &&
      (std::sscanf(request.text("nextToken").c_str(), "%13" SCNd64 "/%18" SCNd64 "/%18" SCNd64, &from.time,
                   &from.stream, &from.position) != 3 ||
       from.position < 0)) {
    request.fail("nextToken", "is not valid");
  }
  const Milliseconds end = request.integer("endTime", 0, latest_time).value_or(latest_time) + 1;
  const LogFilter filter(request.text("filterPattern"));
  const auto limit = static_cast<int>(request.integer("limit", 1, max_events).value_or(max_events));
  request.ignore({"interleaved", "unmask"});
  request.refuse_others();

  const LogMatches found = search_logs(streams, from, end, filter, limit);
  json::object page{{"searchedLogStreams", json::array()}};
  if (found.next)
    page["nextToken"] = fmt::format("{}/{}/{}", found.next->time, found.next->stream, found.next->position);
  json::array& events = page["events"].emplace_array();
  for (const auto& [stream, position, event] : found.matches) {
    json::object& entry = events.emplace_back(describe(event)).get_object();
    entry["logStreamName"] = stream->name;
    entry["eventId"] = fmt::format("{:013}{:010}{:013}", event.time, stream->id, position);
  }
  return page;
}

}  // namespace

Service logs_service() {
  return {.signing_name = "logs",
          .target_prefix = "Logs_20140328",
          .invalid_input_code = "InvalidParameterException",
          .open_to_jobs = true,
          .operations = {{"CreateLogGroup", create_log_group},
                         {"CreateLogStream", create_log_stream},
                         {"PutLogEvents", put_log_events},
                         {"DescribeLogGroups", describe_log_groups},
                         {"DescribeLogStreams", describe_log_streams},
                         {"GetLogEvents", get_log_events},
                         {"FilterLogEvents", filter_log_events}}};
}

}  // namespace clary::api
