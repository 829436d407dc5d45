#include <gmock/gmock.h>

#include "base/random.h"
#include "support/errors.h"
#include "text/fixtures.h"

namespace clary::text {
namespace {

using testing::HasSubstr;

std::string error_after_edit(Files files, const std::string& name, std::string_view old_text,
                             std::string_view new_text) {
  std::string& content = files[name];
  content.replace(content.find(old_text), old_text.size(), new_text);
  return input_error_of([&] { load(files); });
}

TEST(BadFiles, AFolderWithoutAVocabularyNamesWhatIsMissing) {
  EXPECT_THAT(input_error_of([] { load({}); }), HasSubstr("no tokenizer.json"));
  for (const char* name : {"vocab.json", "merges.txt"}) {
    Files files = byte_pair_files();
    files.erase(name);
    EXPECT_THAT(input_error_of([&] { load(files); }), HasSubstr(name));
  }
}

TEST(BadFiles, AClassThatNeedsAnotherProgramIsRefused) {
  for (const char* name : {"tokenizer_config.json", "config.json"}) {
    Files files = word_piece_files();
    files[name] = R"({"tokenizer_class": "BertJapaneseTokenizer"})";
    EXPECT_THAT(input_error_of([&] { load(files); }), HasSubstr("BertJapaneseTokenizer is not supported"));
  }
}

TEST(BadFiles, FaultsInTokenizerJsonAreNamed) {
  struct Fault {
    const char* old_text;
    const char* new_text;
    const char* message;
  };
  for (const Fault& fault : std::initializer_list<Fault>{
           {"NFKC", "Nmt", "normalizer Nmt is not supported"},
           {"Metaspace", "Digits", "pre-tokenizer Digits is not supported"},
           {"BertProcessing", "Other", "post-processor Other is not supported"},
           {"Unigram", "WordLevel", "model WordLevel"},
           {"\"unk_id\": 0", "\"unk_id\": 7", "unk_id 7 is outside"},
           {"\"unk_id\": 0", "\"unk_id\": 0, \"byte_fallback\": true", "byte_fallback"},
           {"\"id\": 7", "\"id\": 9", "has id 9, but the next free id is 7"},
           {"[\"<s>\", 1]", "[\"<s>\", 8]", "special token id 8 is outside"},
           {"[\"a\", -3.0]", "[\"a\"]", "one id or score"},
           {" {2,}", " *", "can match an empty string"},
           {" {2,}", "(", "is not valid"},
           {"AAQA", "AAgA", "charsmap is cut short"},
           {"AAQA", "????", "not valid base64"},
           {"]]}}", "]]", "tokenizer.json is damaged at byte"}}) {
    EXPECT_THAT(error_after_edit(unigram_files(), "tokenizer.json", fault.old_text, fault.new_text),
                HasSubstr(fault.message));
  }
}

TEST(BadFiles, FaultsInTheOlderFilesAreNamed) {
  EXPECT_THAT(error_after_edit(word_piece_files(), "vocab.txt", "[UNK]", "x"),
              HasSubstr("\"[UNK]\" is not in"));
  EXPECT_THAT(error_after_edit(word_piece_files(), "vocab.txt", "cafe", "\xFF"), HasSubstr("vocab.txt"));
  EXPECT_THAT(error_after_edit(byte_pair_files(), "merges.txt", "a a", "b b"), HasSubstr("\"bb\" is not in"));
  EXPECT_THAT(error_after_edit(byte_pair_files(), "merges.txt", "a a", "aa"), HasSubstr("not two pieces"));
  EXPECT_THAT(error_after_edit(byte_pair_files(), "vocab.json", "12", "11"), HasSubstr("two pieces"));
  EXPECT_THAT(error_after_edit(byte_pair_files(), "vocab.json", "12", "4000000000"),
              HasSubstr("has id 4000000000"));
}

TEST(BadFiles, RandomDamageIsRefusedOrHarmless) {
  Random random(1);
  int refused = 0;
  for (const Files& intact :
       {word_piece_files(), byte_pair_files(), unigram_files(), sentencepiece_files()}) {
    for (int trial = 0; trial < 300; ++trial) {
      Files files = intact;
      std::string& content = std::next(files.begin(), random.next() % files.size())->second;
      const size_t position = random.next() % content.size();
      content[position] ^= 1 << random.next() % 8;
      if (trial % 10 == 0) content.resize(position);
      try {
        const Tokenizer tokenizer = load(files);
        for (const Token& token : tokenizer.frame(tokenizer.tokenize("Ab é\x01 東<mask> abc"))) {
          ASSERT_TRUE(token.id >= 0 && token.id < tokenizer.vocabulary_size());
        }
      } catch (const InputError&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace clary::text
