#include <gmock/gmock.h>

#include <array>

#include "base/unicode.h"
#include "support/properties.h"
#include "text/fixtures.h"

namespace clary::text {
namespace {

TEST(WordPiece, TakesTheLongestPiecesAndCountsOffsetsInCodePoints) {
  const Tokenizer tokenizer = load(word_piece_files());
  EXPECT_EQ(spell(tokenizer, "CAFÉ\u00A0abab!東a"),
            "cafe:0-4 ab:5-7 ##a:7-8 ##b:8-9 !:9-10 東:10-11 a:11-12");
  EXPECT_TRUE(tokenizer.marks_subwords());
}

TEST(WordPiece, AnUnspellableOrOverlongWordIsOneUnknownToken) {
  const Tokenizer tokenizer = load(word_piece_files());
  EXPECT_EQ(spell(tokenizer, "abz " + std::string(101, 'a')), "[UNK]:0-3 [UNK]:4-105");
  EXPECT_EQ(tokenizer.tokenize(std::string(100, 'a')).size(), 100);
  EXPECT_EQ(tokenizer.unknown_id(), 1);
}

TEST(BytePair, MergesByRankThenFromTheLeftAndTrimsSpacesFromOffsets) {
  const Tokenizer tokenizer = load(byte_pair_files());
  EXPECT_EQ(spell(tokenizer, "aaaab abé"), "aa:0-2 a:2-3 ab:3-5 Ġab:6-8 Ã:8-9 ©:8-9");
  EXPECT_EQ(tokenizer.unknown_id(), -1);
  EXPECT_FALSE(tokenizer.marks_subwords());
}

TEST(Unigram, TakesTheBestSpellingAndJoinsUnknownCharacters) {
  EXPECT_EQ(spell(load(unigram_files()), "ab  a😀😀  <mask>"), "▁:0-1 ab:0-2 ▁a:3-5 <unk>:5-7 <mask>:7-15");
}

TEST(Unigram, ReadsASentencePieceModelWithItsCharsmap) {
  const Tokenizer tokenizer = load(sentencepiece_files());
  EXPECT_EQ(spell(tokenizer,
                  "A a\x01"
                  "a<mask>"),
            "▁ab:0-1 ▁:2-3 a:2-3 a:4-5 <mask>:5-11");
  EXPECT_EQ(tokenizer.vocabulary_size(), 8);
}

TEST(Frame, AddsSpecialTokensAndTypes) {
  const Tokenizer bert = load(word_piece_files());
  EXPECT_THAT(bert.frame(bert.tokenize("a"), bert.tokenize("ab")),
              testing::ElementsAre(Token{2, 0, 0, 0, true}, Token{5, 0, 1, 0, false}, Token{3, 0, 0, 0, true},
                                   Token{6, 0, 2, 1, false}, Token{3, 0, 0, 1, true}));
  const Tokenizer roberta = load(byte_pair_files());
  EXPECT_EQ(spell(roberta, roberta.frame(roberta.tokenize(""))), "<s>:0-0 </s>:0-0");
  EXPECT_EQ(roberta.special_token_count(false), 2);
  EXPECT_EQ(roberta.special_token_count(true), 4);
}

TEST(Settings, ChangeTheCaseAndAddTokens) {
  Files files = word_piece_files();
  files["tokenizer_config.json"] = R"({"do_lower_case": false, "added_tokens_decoder": {
    "14": {"content": "ba", "single_word": true}, "13": {"content": "<e>", "rstrip": true}}})";
  const Tokenizer tokenizer = load(files);
  EXPECT_EQ(spell(tokenizer, "Café<e>  ba aba[MASK]"),
            "Café:0-4 <e>:4-9 ba:9-11 ab:12-14 ##a:14-15 [MASK]:15-21");
  EXPECT_EQ(tokenizer.vocabulary_size(), 15);
}

// Quadratic work on these would take minutes.
TEST(Tokenizer, CoversLongUnbrokenRuns) {
  constexpr int length = 200'000;
  for (const Files& files : {word_piece_files(), byte_pair_files(), unigram_files()}) {
    const Tokenizer tokenizer = load(files);
    for (const char* unit : {"a", " ", "\u0301\u0323", "<mask>"}) {
      std::string text;
      while (text.size() < length) text += unit;
      EXPECT_EQ(tokenizer.tokenize(text + "a").back().end, count_code_points(text) + 1) << unit;
    }
  }
}

RC_GTEST_PROP(Tokenizer, TokensLieInOrderInsideTheText, ()) {
  static const std::array tokenizers{load(word_piece_files()), load(byte_pair_files()),
                                     load(unigram_files())};
  std::string text;
  for (const char* fragment : *rc::gen::container<std::vector<const char*>>(
           rc::gen::element<const char*>("a", "b", "A", " ", "é", "\u0301", "\u0323", "ﷺ", "東", "😀", "\x01",
                                         "\r\n", "▁", "[MASK]", "<mask>"))) {
    text += fragment;
  }
  for (const Tokenizer& tokenizer : tokenizers) {
    int previous_end = 0;
    for (const Token& token : tokenizer.tokenize(text)) {
      RC_ASSERT(token.id >= 0 && token.id < tokenizer.vocabulary_size());
      RC_ASSERT(token.start >= 0 && token.start <= token.end && token.end >= previous_end);
      previous_end = token.end;
    }
    RC_ASSERT(previous_end <= count_code_points(text));
  }
}

}  // namespace
}  // namespace clary::text
