#include "train/dataset.h"

#include "support/properties.h"

namespace clary::train {
namespace {

TEST(HoldOut, TakesItsShareOfEachLabelAndLeavesRareOnesToTrainOn) {
  data::Corpus corpus;
  for (int i = 0; i < 303; ++i)
    corpus.examples.push_back({std::to_string(i), {}, i < 200 ? 0 : i < 300 ? 1 : 2});
  const data::Corpus held = hold_out(corpus, 0.1, 1);
  EXPECT_EQ(std::ranges::count(held.examples, 0, &data::Example::label), 20);
  EXPECT_EQ(std::ranges::count(held.examples, 1, &data::Example::label), 10);
  EXPECT_EQ(corpus.examples.size(), 273);
}

RC_GTEST_PROP(HoldOut, NeverPutsOneTextOnBothSides, (const std::vector<uint8_t>& texts, uint64_t seed)) {
  data::Corpus corpus;
  for (const uint8_t text : texts) corpus.examples.push_back({std::to_string(text % 32), {}, text % 3});
  const data::Corpus held = hold_out(corpus, 0.3, seed);
  RC_ASSERT(held.examples.size() + corpus.examples.size() == texts.size());
  for (const data::Example& example : held.examples)
    RC_ASSERT(std::ranges::count(corpus.examples, example.text, &data::Example::text) == 0);
}

}  // namespace
}  // namespace clary::train
