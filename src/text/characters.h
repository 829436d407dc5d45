#pragma once

#include <string_view>

#include "text/aligned_text.h"

// Character classes as `tokenizers` sees them. Several of its tables are older than ICU's, and
// models were trained with those.
namespace clary::text {

bool is_space(char32_t character);
// Not tab, line feed or carriage return.
bool is_control(char32_t character);
// Includes the ASCII symbols.
bool is_punctuation(char32_t character);
bool is_nonspacing_mark(char32_t character);
bool is_mark(char32_t character);
bool is_han_ideograph(char32_t character);
// The `\w` of Unicode regular expressions.
bool is_word_character(char32_t character);
// Whether the normal forms know the character; they leave newer ones alone.
bool has_normalization_data(char32_t character);

// Where the white space at one end of `range` stops.
uint32_t after_leading_space(std::string_view text, Range range);
uint32_t before_trailing_space(std::string_view text, Range range);

}  // namespace clary::text
