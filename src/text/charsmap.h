#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/aligned_text.h"

namespace clary::text {

// SentencePiece's precompiled normalization rules: a double-array trie over replacement strings.
class Charsmap {
 public:
  // A damaged blob is an InputError.
  explicit Charsmap(std::string_view blob);

  void operator()(AlignedText& text) const;

 private:
  std::optional<std::string_view> replacement_for_shortest_prefix(std::string_view key) const;
  bool replace(std::string_view part, std::vector<Edit>& edits) const;
  void replace_each_character(std::string_view text, std::vector<Edit>& edits) const;

  std::vector<uint32_t> trie_;
  // Each ends in a NUL.
  std::string replacements_;
  // The ASCII bytes that no rule changes in a text of such bytes alone.
  std::bitset<256> inert_;
};

}  // namespace clary::text
