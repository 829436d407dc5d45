#include "platform/logs/log_search.h"

#include <algorithm>
#include <iomanip>
#include <map>
#include <sstream>

#include "base/error.h"

namespace clary::platform {

LogFilter::LogFilter(std::string_view pattern) {
  std::istringstream terms{std::string(pattern)};
  while ((terms >> std::ws).peek() != EOF) {
    const auto mark = static_cast<char>(terms.peek());
    if (mark == '{' || mark == '[' || mark == '%')
      throw InputError("filterPattern: Clary supports only terms and quoted phrases, with ? and -");
    if (mark == '?' || mark == '-') terms.ignore();
    terms >> std::quoted((mark == '?' ? alternatives_ : mark == '-' ? excluded_ : required_).emplace_back());
  }
}

bool LogFilter::matches(std::string_view message) const {
  const auto occurs = [&](const std::string& term) { return message.find(term) != std::string_view::npos; };
  // As on AWS, alternatives count only when they stand alone.
  if (required_.empty() && excluded_.empty())
    return alternatives_.empty() || std::ranges::any_of(alternatives_, occurs);
  return std::ranges::all_of(required_, occurs) && std::ranges::none_of(excluded_, occurs);
}

LogMatches search_logs(std::span<const LogStream> streams, LogCursor from, Milliseconds end,
                       const LogFilter& filter, int limit) {
  std::map<LogCursor, const LogStream*> heads;
  for (const LogStream& stream : streams) {
    const LogReader reader(stream.file);
    const int64_t position = stream.id == from.stream
                                 ? reader.start_of_event(std::min(from.position, reader.end()))
                                 : reader.position_of(stream.id < from.stream ? from.time + 1 : from.time);
    if (position < reader.end()) heads[{reader.time_at(position), stream.id, position}] = &stream;
  }
  LogMatches page;
  int64_t matched_bytes = 0;
  int64_t read_bytes = 0;
  const auto has_room = [&] {
    return std::ssize(page.matches) < limit && matched_bytes < max_page_bytes &&
           read_bytes < 32 * max_page_bytes;
  };
  // One file is open at a time, because a group may have thousands.
  while (!heads.empty() && heads.begin()->first.time < end && has_room()) {
    auto [cursor, stream] = std::pair<LogCursor, const LogStream*>(*heads.begin());
    heads.erase(heads.begin());
    read_bytes += 1024;
    for (LogReader reader(stream->file); cursor.position < reader.end();) {
      int64_t after = cursor.position;
      LogEvent event = reader.read(after);
      cursor.time = event.time;
      if (event.time >= end || !has_room() || (!heads.empty() && heads.begin()->first < cursor)) {
        heads[cursor] = stream;
        break;
      }
      read_bytes += after - cursor.position;
      if (filter.matches(event.message)) {
        matched_bytes += after - cursor.position;
        page.matches.push_back({stream, cursor.position, std::move(event)});
      }
      cursor.position = after;
    }
  }
  if (!heads.empty() && heads.begin()->first.time < end) page.next = heads.begin()->first;
  return page;
}

}  // namespace clary::platform
