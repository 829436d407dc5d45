#include "base/unicode.h"

#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <algorithm>

#include "base/error.h"

namespace clary {
namespace {

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

}  // namespace

void require_utf8(std::string_view text, std::string_view source) {
  const uint8_t* bytes = bytes_of(text);
  for (size_t next = 0; next < text.size();) {
    const size_t position = next;
    UChar32 character = 0;
    U8_NEXT(bytes, next, text.size(), character);  // NOLINT(bugprone-inc-dec-in-conditions)
    if (character < 0) throw InputError("{}: invalid UTF-8 at byte {}", source, position);
  }
}

std::string to_valid_utf8(std::string_view bytes) {
  std::string text;
  return icu::UnicodeString::fromUTF8(bytes).toUTF8String(text);
}

std::string_view without_bom(std::string_view text) {
  constexpr std::string_view bom = "\xEF\xBB\xBF";
  return text.starts_with(bom) ? text.substr(bom.size()) : text;
}

std::string_view trim(std::string_view text) {
  UChar32 character = 0;
  while (!text.empty()) {
    size_t length = 0;
    U8_NEXT_UNSAFE(bytes_of(text), length, character);
    if (!u_isUWhiteSpace(character)) break;
    text.remove_prefix(length);
  }
  while (!text.empty()) {
    size_t last = text.size();
    U8_PREV_UNSAFE(bytes_of(text), last, character);
    if (!u_isUWhiteSpace(character)) break;
    text = text.substr(0, last);
  }
  return text;
}

std::string fold_case(std::string_view text) {
  std::string folded;
  return icu::UnicodeString::fromUTF8(text).foldCase().toUTF8String(folded);
}

bool starts_with_word_character(std::string_view text) {
  if (text.empty()) return false;
  UChar32 character = 0;
  U8_GET_UNSAFE(bytes_of(text), 0, character);
  const int32_t breaking = u_getIntPropertyValue(character, UCHAR_LINE_BREAK);
  const bool unspaced = breaking == U_LB_IDEOGRAPHIC || breaking == U_LB_CONDITIONAL_JAPANESE_STARTER ||
                        breaking == U_LB_COMPLEX_CONTEXT;
  return !unspaced && (U_GET_GC_MASK(character) & (U_GC_L_MASK | U_GC_N_MASK | U_GC_M_MASK)) != 0;
}

int count_code_points(std::string_view text) {
  return static_cast<int>(std::ranges::count_if(text, [](char byte) { return !U8_IS_TRAIL(byte); }));
}

CodePointIndex::CodePointIndex(std::string_view text) : text_(text) {
  starts_.reserve(text.size() + 1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (!U8_IS_TRAIL(text[i])) starts_.push_back(i);
  }
  starts_.push_back(text.size());
}

std::string_view CodePointIndex::slice(int start, int end) const {
  return text_.substr(starts_.at(start), starts_.at(end) - starts_.at(start));
}

}  // namespace clary
