#include "text/characters.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <array>
#include <utility>

namespace clary::text {
namespace {

constexpr int category_unicode_version = 8;
constexpr int normalization_unicode_version = 9;

bool existed_in(int unicode_version, char32_t character) {
  UVersionInfo age;
  u_charAge(character, age);
  return age[0] <= unicode_version;
}

bool had_category(uint32_t mask, int unicode_version, char32_t character) {
  return (U_GET_GC_MASK(character) & mask) != 0 && existed_in(unicode_version, character);
}

}  // namespace

bool is_space(char32_t character) {
  if (character < 0x80) return character == ' ' || (character >= '\t' && character <= '\r');
  return u_isUWhiteSpace(character);
}

bool is_control(char32_t character) {
  if (character < 0x7F) return character < ' ' && character != '\t' && character != '\n' && character != '\r';
  return had_category(U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK, category_unicode_version, character);
}

// The single characters named below have changed category since the version in question.

bool is_punctuation(char32_t character) {
  if (character < 0x80) {
    return (character >= '!' && character <= '/') || (character >= ':' && character <= '@') ||
           (character >= '[' && character <= '`') || (character >= '{' && character <= '~');
  }
  if (character == 0x166D || character == 0x111C9) return true;
  return had_category(U_GC_P_MASK, category_unicode_version, character);
}

bool is_nonspacing_mark(char32_t character) {
  if (character < 0x80) return false;
  if (character == 0x1734 || character == 0x1171E) return true;
  if (character == 0x1885 || character == 0x1886 || character == 0xA9BD || character == 0x111C9) return false;
  return had_category(U_GC_MN_MASK, category_unicode_version, character);
}

bool is_mark(char32_t character) {
  if (character == 0x1CF2 || character == 0x1CF3) return true;
  return character != 0x111C9 && had_category(U_GC_M_MASK, normalization_unicode_version, character);
}

bool is_han_ideograph(char32_t character) {
  // Extension E starts at 0x2B820, but `tokenizers` has 0x2B920.
  static constexpr std::array<std::pair<char32_t, char32_t>, 7> blocks{{{0x4E00, 0x9FFF},
                                                                        {0x3400, 0x4DBF},
                                                                        {0xF900, 0xFAFF},
                                                                        {0x20000, 0x2A6DF},
                                                                        {0x2A700, 0x2B81F},
                                                                        {0x2B920, 0x2CEAF},
                                                                        {0x2F800, 0x2FA1F}}};
  return character >= 0x3400 && std::ranges::any_of(blocks, [&](const auto& block) {
           return character >= block.first && character <= block.second;
         });
}

bool is_word_character(char32_t character) {
  return u_isUAlphabetic(character) ||
         (U_GET_GC_MASK(character) & (U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK)) != 0 ||
         u_hasBinaryProperty(character, UCHAR_JOIN_CONTROL);
}

bool has_normalization_data(char32_t character) {
  return existed_in(normalization_unicode_version, character);
}

uint32_t after_leading_space(std::string_view text, Range range) {
  for (uint32_t next = range.begin; next < range.end && is_space(next_character(text, next));) {
    range.begin = next;
  }
  return range.begin;
}

uint32_t before_trailing_space(std::string_view text, Range range) {
  for (uint32_t previous = range.end;
       previous > range.begin && is_space(previous_character(text, previous));) {
    range.end = previous;
  }
  return range.end;
}

}  // namespace clary::text
