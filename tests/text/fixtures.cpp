#include "text/fixtures.h"

#include <fmt/core.h>
#include <protozero/pbf_writer.hpp>

#include <array>
#include <fstream>

#include "base/base64.h"

namespace clary::text {
namespace {

// A double-array trie with two rules: "A" becomes "ab", and U+0001 is removed.
std::string charsmap() {
  constexpr uint32_t leaf = 0x100;
  constexpr uint32_t value = 1U << 31;
  std::array<uint32_t, 257> words{};
  words[0] = 256 * sizeof(uint32_t);
  uint32_t* trie = &words[1];
  trie['A'] = 'A' | leaf | 0x80 << 10;
  trie['A' ^ 0x80] = value | 1;
  trie[1] = 1 | leaf | 0x80 << 10;
  trie[1 ^ 0x80] = value;
  return std::string(reinterpret_cast<const char*>(words.data()), sizeof words) + std::string("\0ab\0", 4);
}

}  // namespace

Tokenizer load(const Files& files) {
  const TemporaryDirectory folder;
  for (const auto& [name, content] : files) std::ofstream(folder.path() / name) << content;
  return Tokenizer(folder.path());
}

Files word_piece_files() {
  return {{"config.json", R"({"model_type": "bert"})"},
          {"vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nab\n##a\n##b\ncafe\nCafé\n!\n東\n"}};
}

Files byte_pair_files() {
  return {{"config.json", R"({"model_type": "roberta"})"},
          {"vocab.json", R"({"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "<mask>": 4, "a": 5, "b": 6, "Ġ": 7,
                             "Ã": 8, "©": 9, "aa": 10, "ab": 11, "Ġab": 12})"},
          {"merges.txt", "#version: 0.2\na b\na a\nĠ ab\n"}};
}

Files unigram_files() {
  return {{"tokenizer.json", R"({
    "added_tokens": [{"id": 7, "content": "<mask>", "special": true, "lstrip": true}],
    "normalizer": {"type": "Sequence", "normalizers": [
      {"type": "Precompiled", "precompiled_charsmap": ")" +
                                 encode_base64(charsmap()) + R"("},
      {"type": "NFKC"}, {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}]},
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
    "post_processor": {"type": "BertProcessing", "cls": ["<s>", 1], "sep": ["<s>", 1]},
    "model": {"type": "Unigram", "unk_id": 0,
              "vocab": [["<unk>", 0], ["<s>", 0], ["▁", -2.5], ["a", -3.0], ["b", -3.0], ["▁a", -4.0], ["ab", -1.5]]}})"}};
}

Files sentencepiece_files() {
  std::string bytes;
  protozero::pbf_writer model(bytes);
  for (const char* text : {"<unk>", "<s>", "</s>", "▁", "a", "▁ab"}) {
    protozero::pbf_writer piece(model, 1);
    piece.add_string(1, text);
    piece.add_float(2, -1);
  }
  protozero::pbf_writer(model, 2).add_enum(3, 1);
  protozero::pbf_writer(model, 3).add_bytes(2, charsmap());
  return {{"config.json", R"({"model_type": "xlm-roberta"})"}, {"sentencepiece.bpe.model", bytes}};
}

std::string spell(const Tokenizer& tokenizer, const std::vector<Token>& tokens) {
  std::string spelling;
  for (const Token& token : tokens) {
    spelling += fmt::format("{}{}:{}-{}", spelling.empty() ? "" : " ", tokenizer.piece(token.id), token.start,
                            token.end);
  }
  return spelling;
}

std::string spell(const Tokenizer& tokenizer, std::string_view text) {
  return spell(tokenizer, tokenizer.tokenize(text));
}

}  // namespace clary::text
