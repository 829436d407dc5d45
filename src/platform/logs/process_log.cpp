#include "platform/logs/process_log.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "base/unicode.h"

namespace clary::platform {
namespace {

constexpr size_t tail_lines = 30;
// Mending bad bytes can triple a line.
constexpr size_t max_line_bytes = max_event_bytes / 4;

}  // namespace

ProcessLog::ProcessLog(LogStore& logs, const std::string& group, const std::string& stream,
                       std::function<void(const LogEvent&)> on_line)
    : on_line_(std::move(on_line)) {
  logs.create_stream(group, stream);
  file_ = logs.stream(group, stream).file;
}

ssize_t ProcessLog::read_from(int descriptor) {
  thread_local std::vector<char> block(1 << 20);
  const ssize_t count = read(descriptor, block.data(), block.size());
  if (count >= 0) write(count == 0 ? "\n" : std::string_view(block.data(), count));
  return count;
}

void ProcessLog::write(std::string_view output) {
  const Milliseconds now = now_in_milliseconds();
  std::vector<LogEvent> events;
  std::string_view rest = unfinished_.append(output);
  while (true) {
    const std::string_view window = rest.substr(0, max_line_bytes);
    // A progress bar ends its lines with a carriage return alone.
    size_t end =
        std::ranges::find_if(window, [](char byte) { return byte == '\n' || byte == '\r'; }) - window.begin();
    if (end == rest.size()) break;
    const bool is_cut = end == window.size();
    while (is_cut && end + 3 > window.size() && (rest[end] & 0xC0) == 0x80) --end;
    if (end > 0) events.push_back({now, to_valid_utf8(rest.substr(0, end))});
    rest.remove_prefix(is_cut ? end : end + 1);
  }
  unfinished_ = std::string(rest);
  if (on_line_) std::ranges::for_each(events, std::cref(on_line_));
  for (const LogEvent& event : std::span(events).last(std::min(events.size(), tail_lines)))
    last_lines_.push_back(event.message);
  while (last_lines_.size() > tail_lines) last_lines_.pop_front();
  if (!events.empty()) append_events(file_, events, false);
}

void ProcessLog::note(std::string_view line) {
  append_events(file_, std::array{LogEvent{now_in_milliseconds(), "[clary] " + to_valid_utf8(line)}}, false);
}

void ProcessLog::finish() {
  write("\n");
  append_events(file_, {}, true);
}

std::string ProcessLog::tail(size_t max_bytes) const {
  std::string text;
  for (const std::string& line : std::views::reverse(last_lines_)) {
    // What a shell echoes under `set -x` would crowd the error out.
    if (line.starts_with("+ ") || line.starts_with("++")) continue;
    if (text.empty()) {
      text = line.substr(0, max_bytes);
    } else if (line.size() + 1 + text.size() <= max_bytes) {
      text.insert(0, line + "\n");
    } else {
      break;
    }
  }
  return text;
}

}  // namespace clary::platform
