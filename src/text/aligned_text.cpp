#include "text/aligned_text.h"

#include <algorithm>
#include <array>

namespace clary::text {

AlignedText::AlignedText(std::string_view original) : bytes(original), origins(original.size()) {
  int32_t index = -1;
  for (size_t position = 0; position < original.size(); ++position) {
    index += !U8_IS_TRAIL(original[position]);
    origins[position] = index;
  }
}

AlignedText AlignedText::slice(Range range) const {
  AlignedText part;
  part.append(*this, range);
  return part;
}

void AlignedText::reserve(size_t size) {
  bytes.reserve(size);
  origins.reserve(size);
}

void AlignedText::append(std::string_view text, int32_t origin) {
  bytes.append(text);
  while (origins.size() < bytes.size()) origins.push_back(origin);
}

void AlignedText::append(const AlignedText& source, Range range) {
  bytes.append(range.of(source.bytes));
  origins.insert(origins.end(), source.origins.begin() + range.begin, source.origins.begin() + range.end);
}

void AlignedText::append_multibyte(char32_t character, int32_t origin) {
  std::array<char, U8_MAX_LENGTH> encoded{};
  size_t length = 0;
  U8_APPEND_UNSAFE(encoded, length, character);
  append(std::string_view(encoded.data(), length), origin);
}

void AlignedText::apply(std::span<const Edit> edits) {
  AlignedText result;
  result.reserve(size());
  uint32_t position = 0;
  for (const Edit& edit : edits) {
    const uint32_t source = edit.consumed == 0 && position > 0 ? position - 1 : position;
    result.append(edit.character, origins[std::min(source, size() - 1)]);
    for (int left = edit.consumed; left > 0 && position < size(); --left) next_character(bytes, position);
  }
  *this = std::move(result);
}

}  // namespace clary::text
