#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace clary::text {

struct Token {
  int32_t id = 0;
  // The token's place in the original text, in code points; both 0 for a special token.
  int32_t start = 0;
  int32_t end = 0;
  // The segment id that the model reads.
  uint8_t type = 0;
  // Added by the template, as [CLS] is, and so not part of the text.
  bool special = false;

  bool operator==(const Token&) const = default;
};

// Gives the ids and offsets of Hugging Face `tokenizers`. Const methods are thread-safe.
class Tokenizer {
 public:
  // Reads tokenizer.json or, without one, the older vocab.txt, vocab.json with merges.txt, or
  // sentencepiece.bpe.model, with the settings in tokenizer_config.json.
  explicit Tokenizer(const fs::path& model_folder, bool lowers_case_first = false);
  Tokenizer(Tokenizer&&) noexcept;
  ~Tokenizer();

  // The names of the files in a model's folder that belong to its tokenizer.
  static std::span<const std::string_view> file_names();

  // All of a valid UTF-8 text, with no special tokens, truncation or padding.
  std::vector<Token> tokenize(std::string_view text) const;

  // The model's input for one text or a pair: adds special tokens and sets the types.
  std::vector<Token> frame(std::span<const Token> text) const;
  std::vector<Token> frame(std::span<const Token> first, std::span<const Token> second) const;
  int special_token_count(bool pair) const;

  // One more than the largest id.
  int vocabulary_size() const;
  // As the vocabulary spells it: "##ing".
  std::string_view piece(int32_t id) const;
  // -1 when there is none.
  int32_t unknown_id() const;
  // Whether pieces inside a word carry a mark, as WordPiece's "##".
  bool marks_subwords() const;

 private:
  struct Pipeline;
  std::unique_ptr<const Pipeline> pipeline_;
};

}  // namespace clary::text
