#include <algorithm>
#include <fstream>

#include "platform/logs/log_search.h"
#include "support/properties.h"

namespace clary::platform {
namespace {

std::vector<LogEvent> any_events() {
  std::vector<LogEvent> events;
  Milliseconds time = 1;
  for (int count = *rc::gen::inRange(0, 30); count > 0; --count) {
    const auto text = *rc::gen::container<std::string>(rc::gen::element('a', '\n', ' ', '1'));
    events.push_back(
        {time += *rc::gen::inRange(0, 3), *rc::gen::inRange(0, 20) == 0 ? std::string(70'000, 'x') : text});
  }
  return events;
}

RC_GTEST_PROP(LogFile, FindsEveryEventByTimeAndByCountAfterATornWrite, ()) {
  const TemporaryDirectory folder;
  const fs::path file = folder.path() / "log";
  const std::vector<LogEvent> events = any_events();
  append_events(file, std::span(events).first(events.size() / 2), false);
  std::ofstream(file, std::ios::app) << "0000000000999 half a li";
  append_events(file, std::span(events).subspan(events.size() / 2), false);

  LogReader reader(file);
  std::vector<int64_t> positions{0};
  for (const LogEvent& expected : events) {
    const LogEvent actual = reader.read(positions.emplace_back(positions.back()));
    RC_ASSERT(std::pair(actual.time, actual.message) == std::pair(expected.time, expected.message));
  }
  RC_ASSERT(positions.back() == reader.end());
  const Milliseconds time = *rc::gen::inRange(0, 40);
  RC_ASSERT(reader.position_of(time) ==
            positions[std::ranges::lower_bound(events, time, {}, &LogEvent::time) - events.begin()]);
  const int count = *rc::gen::inRange(1, 40);
  RC_ASSERT(reader.step_back(reader.end(), count, 1 << 30, 0) ==
            positions[std::max<int64_t>(0, std::ssize(events) - count)]);
}

RC_GTEST_PROP(LogSearch, PagesOfAnySizeGiveTheStreamsMergedByTime, ()) {
  const TemporaryDirectory folder;
  std::vector<LogStream> streams;
  std::vector<std::tuple<Milliseconds, int64_t, size_t, std::string>> expected;
  for (int64_t id = 1; id <= 3; ++id) {
    const std::vector<LogEvent> events = any_events();
    append_events(streams.emplace_back(LogStream{id, "", 0, folder.path() / std::to_string(id)}).file, events,
                  false);
    for (const LogEvent& event : events)
      expected.emplace_back(event.time, id, expected.size(), event.message);
  }
  std::ranges::sort(expected);
  const int limit = *rc::gen::inRange(1, 10);
  size_t seen = 0;
  for (std::optional<LogCursor> cursor = LogCursor{}; cursor;) {
    const LogMatches page = search_logs(streams, *cursor, INT64_MAX, LogFilter(""), limit);
    for (const LogMatches::Match& match : page.matches) {
      const auto& [time, id, order, message] = expected.at(seen++);
      RC_ASSERT(std::tuple(match.event.time, match.stream->id, match.event.message) ==
                std::tuple(time, id, message));
    }
    cursor = page.next;
  }
  RC_ASSERT(seen == expected.size());
}

}  // namespace
}  // namespace clary::platform
