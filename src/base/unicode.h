#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace clary {

// Throws an InputError that starts with `source` and gives the position of the first bad byte.
void require_utf8(std::string_view text, std::string_view source);

// With U+FFFD for each bad sequence.
std::string to_valid_utf8(std::string_view bytes);

// The functions below take valid UTF-8.

std::string_view without_bom(std::string_view text);

// Without Unicode white space at either end.
std::string_view trim(std::string_view text);

// For comparing without regard to case.
std::string fold_case(std::string_view text);

// Whether the text starts with a letter, digit or mark of a script that puts spaces between words.
bool starts_with_word_character(std::string_view text);

int count_code_points(std::string_view text);

// Cuts a text at code point positions. The text must outlive it.
class CodePointIndex {
 public:
  explicit CodePointIndex(std::string_view text);

  int size() const { return static_cast<int>(starts_.size()) - 1; }
  std::string_view slice(int start, int end) const;

 private:
  std::string_view text_;
  std::vector<uint32_t> starts_;
};

}  // namespace clary
