#include "text/added_tokens.h"

#include "text/characters.h"
#include "text/fields.h"

namespace clary::text {
namespace {

bool touches_word(std::string_view text, Range range) {
  return (range.begin > 0 && is_word_character(previous_character(text, range.begin))) ||
         (range.end < text.size() && is_word_character(next_character(text, range.end)));
}

}  // namespace

AddedToken parse_added_token(const json::object& fields) {
  return {.content = required<std::string>(fields, "content"),
          .id = json_member<int64_t>(fields, "id"),
          .normalized = flag(fields, "normalized", !flag(fields, "special", false)),
          .single_word = flag(fields, "single_word", false),
          .left_strip = flag(fields, "lstrip", false),
          .right_strip = flag(fields, "rstrip", false)};
}

void AddedTokenFinder::add(const std::string& spelling, const AddedToken& token) {
  if (spelling.empty()) return;
  tokens_.emplace(spelling, token);
  lengths_by_first_byte_[static_cast<uint8_t>(spelling[0])].insert(spelling.size());
}

const AddedTokenFinder::Tokens::value_type* AddedTokenFinder::longest_at_start(std::string_view text) const {
  for (const size_t length : lengths_by_first_byte_[static_cast<uint8_t>(text[0])]) {
    const auto found = tokens_.find(text.substr(0, length));
    if (found != tokens_.end()) return &*found;
  }
  return nullptr;
}

std::vector<Subword> AddedTokenFinder::find_all(std::string_view text) const {
  std::vector<Subword> found;
  if (tokens_.empty()) return found;
  const auto size = static_cast<uint32_t>(text.size());
  for (uint32_t position = 0; position < size;) {
    const auto* match = longest_at_start(text.substr(position));
    if (!match) {
      ++position;
      continue;
    }
    const auto& [spelling, token] = *match;
    Range range{position, static_cast<uint32_t>(position + spelling.size())};
    if (!token.single_word || !touches_word(text, range)) {
      const uint32_t taken = found.empty() ? 0 : found.back().range.end;
      if (token.left_strip) range.begin = before_trailing_space(text, {taken, range.begin});
      if (token.right_strip) range.end = after_leading_space(text, {range.end, size});
      found.push_back({static_cast<int32_t>(*token.id), range});
    }
    position = range.end;
  }
  return found;
}

}  // namespace clary::text
