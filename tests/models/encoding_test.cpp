#include "models/encoding.h"

#include "support/properties.h"

namespace clary::models {
namespace {

const text::Tokenizer& letters() {
  static const text::Tokenizer tokenizer = [] {
    const TemporaryDirectory folder;
    write_file(folder.path() / "vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\nc\n");
    write_file(folder.path() / "config.json", R"({"model_type": "bert"})");
    return text::Tokenizer(folder.path());
  }();
  return tokenizer;
}

std::string words(int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += {static_cast<char>('a' + i * i % 7 % 3), ' '};
  return text;
}

RC_GTEST_PROP(Windows, AnswerForEveryTokenOnceWithContextOnBothSides, ()) {
  const int count = *rc::gen::inRange(0, 300);
  const int room = *rc::gen::inRange(1, 60);
  const int overlap = *rc::gen::inRange(0, room * 3 / 4 + 1);
  const Config config{.positions = 64, .task = Task::token_classification, .max_length = room + 2};
  const Encoded encoded = encode(config, letters(), {words(count)}, {.overlap = overlap});
  int next = 0;
  for (const Sequence& window : encoded.sequences) {
    RC_ASSERT(window.length() == std::min(count, room) + 2);
    RC_ASSERT(window.result_row == next);
    RC_ASSERT(window.scored > 0);
    RC_ASSERT(window.first_scored - 1 >= std::min(next, overlap / 2));
    for (int i = 0; i < window.scored; ++i)
      RC_ASSERT(window.ids.at(window.first_scored + i) == encoded.tokens.at(next++).id);
    RC_ASSERT(window.length() - 1 - window.first_scored - window.scored >=
              std::min(count - next, overlap / 2));
  }
  RC_ASSERT(next == count);
}

TEST(Truncation, CutsTheLongerTextOfAPairFirst) {
  const Config config{.positions = 64, .task = Task::text_classification, .max_length = 13};
  const auto kept = [&](int first, int second) {
    const Encoded encoded = encode(config, letters(), {words(first), words(second)});
    const Sequence& sequence = encoded.sequences[0];
    return std::tuple(sequence.second_segment - 2, sequence.length() - sequence.second_segment - 1,
                      encoded.truncated);
  };
  EXPECT_EQ(kept(3, 4), std::tuple(3, 4, 0));
  EXPECT_EQ(kept(30, 4), std::tuple(6, 4, 24));
  EXPECT_EQ(kept(2, 40), std::tuple(2, 8, 32));
  EXPECT_EQ(kept(20, 20), std::tuple(5, 5, 30));
}

}  // namespace
}  // namespace clary::models
