#pragma once

#include <unicode/utf8.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace clary::text {

// Bytes [begin, end) of a text.
struct Range {
  uint32_t begin = 0;
  uint32_t end = 0;

  uint32_t size() const { return end - begin; }
  std::string_view of(std::string_view text) const { return text.substr(begin, size()); }
};

// Reads the character at `position` of valid UTF-8 and steps over it.
inline char32_t next_character(std::string_view text, uint32_t& position) {
  UChar32 character = 0;
  U8_NEXT_UNSAFE(text, position, character);
  return character;
}

inline char32_t previous_character(std::string_view text, uint32_t& position) {
  UChar32 character = 0;
  U8_PREV_UNSAFE(text, position, character);
  return character;
}

// One character of a rewritten text, and how many characters of the old text it stands for:
// 0 for an insertion. `tokenizers` derives its offsets from these counts alone.
struct Edit {
  char32_t character;
  int32_t consumed;
};

// A text under rewriting that remembers where each byte came from.
struct AlignedText {
  AlignedText() = default;
  explicit AlignedText(std::string_view original);

  uint32_t size() const { return bytes.size(); }
  AlignedText slice(Range range) const;
  void reserve(size_t size);

  void append(char32_t character, int32_t origin) {
    if (character >= 0x80) return append_multibyte(character, origin);
    bytes.push_back(static_cast<char>(character));
    origins.push_back(origin);
  }
  void append(std::string_view text, int32_t origin);
  void append(const AlignedText& source, Range range);

  void apply(std::span<const Edit> edits);

  // Calls `rewrite(character, emit)` for each character, which becomes whatever is passed to `emit`.
  template <class Rewrite>
  void rewrite_characters(const Rewrite& rewrite) {
    AlignedText result;
    result.reserve(size());
    for (uint32_t position = 0; position < size();) {
      const int32_t origin = origins[position];
      rewrite(next_character(bytes, position), [&](char32_t character) { result.append(character, origin); });
    }
    *this = std::move(result);
  }

  std::string bytes;
  // For each byte, the index of a code point in the original text.
  std::vector<int32_t> origins;

 private:
  void append_multibyte(char32_t character, int32_t origin);
};

}  // namespace clary::text
