#include "data/lines.h"

#include <algorithm>

#include "base/unicode.h"
#include "data/decoder.h"

namespace clary::data {

std::string_view take_line(std::string_view& text) {
  const auto is_line_end = [](char byte) { return byte == '\n' || byte == '\r'; };
  const std::string_view line(text.begin(), std::ranges::find_if(text, is_line_end));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

std::vector<std::string_view> split(std::string_view line, char delimiter) {
  std::vector<std::string_view> fields;
  for (size_t start = 0; start <= line.size(); start += fields.back().size() + 1) {
    fields.push_back(line.substr(start, line.find(delimiter, start) - start));
  }
  return fields;
}

std::string excerpt(std::string_view text) {
  constexpr int longest = 60;
  if (count_code_points(text) <= longest) return fmt::format("\"{}\"", text);
  return fmt::format("\"{}...\"", CodePointIndex(text).slice(0, longest));
}

LineReader::LineReader(const fs::path& path, const std::string& encoding)
    : source_(path == "-" ? "standard input" : path.string()),
      decoder_(std::make_unique<Decoder>(path, source_, encoding)) {}

LineReader::~LineReader() = default;

const std::string* LineReader::peek(size_t ahead) {
  while (ahead >= lines_.size() && !at_end_) read_block();
  return ahead < lines_.size() ? &lines_[ahead] : nullptr;
}

bool LineReader::next(std::string& line) {
  if (peek() == nullptr) return false;
  line = std::move(lines_.front());
  lines_.pop_front();
  ++lines_read_;
  return true;
}

void LineReader::read_block() {
  const auto here = [this] { return Place{source_, lines_read_ + std::ssize(lines_) + 1}; };
  const auto finish_line = [&] {
    if (unfinished_line_.find('\0') != std::string::npos) {
      here().fail("a NUL character, so this is not text; for UTF-16, pass --encoding UTF-16LE or UTF-16BE");
    }
    // Files joined with cat have a byte order mark at the start of each part.
    lines_.emplace_back(without_bom(unfinished_line_));
    unfinished_line_.clear();
  };

  std::string_view block = decoder_->read();
  if (block.empty()) {
    if (!decoder_->fault().empty()) here().fail("{}", decoder_->fault());
    if (!unfinished_line_.empty()) finish_line();
    at_end_ = true;
    return;
  }
  const bool splits_crlf = after_carriage_return_ && block.starts_with('\n');
  after_carriage_return_ = block.ends_with('\r');
  if (splits_crlf) block.remove_prefix(1);
  while (!block.empty()) {
    const size_t available = block.size();
    const std::string_view part = take_line(block);
    unfinished_line_ += part;
    if (unfinished_line_.size() > max_row_bytes) here().fail("longer than {} MiB", max_row_bytes >> 20);
    if (part.size() < available) finish_line();
  }
}

}  // namespace clary::data
