#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "text/tokenizer.h"

namespace clary::text {

// Places the special tokens around one text or a pair, and takes spaces out of tokens' offsets.
class PostProcessor {
 public:
  PostProcessor(std::span<const json::object> steps, int vocabulary_size);

  // `texts` holds one or two.
  std::vector<Token> frame(std::span<const std::span<const Token>> texts) const;
  int special_token_count(bool pair) const;

  bool trims_offsets() const { return trims_offsets_; }
  void trim_offsets(Token& token, int leading_spaces, int trailing_spaces, bool first) const;

 private:
  // A special token, or a text whose tokens all take `token.type`.
  struct Slot {
    Token token;
    int text_index = 0;
  };
  using Template = std::vector<Slot>;

  Slot special_slot(const json::value& id, uint8_t type) const;
  Template read_template(const json::object& options, bool pair) const;
  void read_fixed_templates(const json::object& options, bool roberta);

  int vocabulary_size_;
  Template single_{{}};
  Template pair_{{}, {{.type = 1}, 1}};
  bool trims_offsets_ = false;
  bool keeps_prefix_space_ = false;
};

}  // namespace clary::text
