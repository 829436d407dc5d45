#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "text/subword_model.h"

namespace clary::text {

// A string such as [MASK] that is one token wherever it appears.
struct AddedToken {
  std::string content;
  // As its file states it, if it does.
  std::optional<int64_t> id;
  // Looked for in the normalized text, not the original.
  bool normalized = false;
  // Not when it touches a word character.
  bool single_word = false;
  // Takes in the white space on that side.
  bool left_strip = false;
  bool right_strip = false;
};

AddedToken parse_added_token(const json::object& fields);

// Finds added tokens in a text: leftmost first, then longest.
class AddedTokenFinder {
 public:
  // The token has an id.
  void add(const std::string& spelling, const AddedToken& token);

  std::vector<Subword> find_all(std::string_view text) const;

 private:
  using Tokens = std::map<std::string, AddedToken, std::less<>>;

  const Tokens::value_type* longest_at_start(std::string_view text) const;

  Tokens tokens_;
  std::array<std::set<size_t, std::greater<>>, 256> lengths_by_first_byte_;
};

}  // namespace clary::text
