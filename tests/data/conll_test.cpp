#include "data/tags.h"
#include "fixture.h"

namespace clary::data {
namespace {

using Conll = Reading;

TEST(Tags, SplitIntoPrefixAndType) {
  const auto parsed = [](std::string_view name) {
    const Tag tag = parse_tag(name);
    return tag.prefix + std::string(tag.type);
  };
  EXPECT_EQ(parsed("O"), "O");
  EXPECT_EQ(parsed("B-creative-work"), "Bcreative-work");
  EXPECT_EQ(parsed("L-PER"), "EPER");
  EXPECT_EQ(parsed("U-PER"), "SPER");
  EXPECT_EQ(parsed("LOC"), "ILOC");
}

TEST(Tags, StrayContinuationsStartEntities) {
  const std::vector<Span> words{{0, 1}, {2, 3}, {4, 5}, {6, 7}, {8, 9}};
  const std::vector<std::string_view> tags{"I-X", "I-Y", "E-Y", "I-Y", "S-Y"};
  EXPECT_EQ(spans_from_tags(words, tags),
            (std::vector<Span>{{0, 1, "X"}, {2, 5, "Y"}, {6, 7, "Y"}, {8, 9, "Y"}}));
}

TEST_F(Conll, EverySchemeAndLayoutGivesTheSameEntities) {
  for (const std::string_view saved : {
           "Zoë\tB-PER\nLi\tI-PER\nran\tO\n\nRome\tB-LOC\n",
           "Zoë  I-PER \r\nLi I-PER\r\nran O\r\n \r\n\r\nRome I-LOC",
           "Zoë B-PER\nLi E-PER\nran O\n\nRome S-LOC\n",
           "Zoë PER\nLi PER\nran O\n\nRome LOC\n",
           "-DOCSTART- -X- O\n\nZoë NNP B-PER\nLi NNP I-PER\nran VBD O\n\nRome NNP B-LOC\n",
           "# id = 1\n# text = Zoë Li ran\nZoë\tB-PER\nLi\tI-PER\nran\tO\n\n# id\t2\nRome\tB-LOC\n",
           "1\tZoë\tB-PER\n2\tLi\tI-PER\n3\tran\tO\n\n1\tRome\tB-LOC\n",
           "word\ttag\nZoë\tB-PER\nLi\tI-PER\nran\tO\n\t\nRome\tB-LOC\n",
       }) {
    EXPECT_EQ(read("a.conll", saved), (Lines{"Zoë Li ran[0,6)PER", "Rome[0,4)LOC"})) << saved;
  }
}

TEST_F(Conll, HashesAndQuotesAreWords) {
  const Corpus corpus = load(save("a.tsv", "#\tO\n\"\tO\n#NYC\tB-LOC\n\n#go\tO\n"));
  EXPECT_EQ(describe(corpus), (Lines{"# \" #NYC[4,8)LOC", "#go"}));
  EXPECT_EQ(corpus.examples[0].words, (std::vector<Span>{{0, 1}, {2, 3}, {4, 8}}));
  EXPECT_EQ(corpus.annotation, Annotation::entities);
}

TEST_F(Conll, FaultsNameTheLine) {
  EXPECT_THAT(error("a.conll", "Ann\tB-PER\nran\n"),
              HasSubstr("a.conll, line 2: expected a word and its tag"));
  EXPECT_THAT(error("a.conll", "Ann B-PER\nNew York B-LOC\n"), HasSubstr("line 2: expected 2 columns"));
  EXPECT_THAT(error("a.conll", "Ann\t1\n"), HasSubstr("line 1: the tag \"1\" is not a name"));
  EXPECT_THAT(error("a.conll", "Ann\tB-PER\nLi\tPER\n"), HasSubstr("line 2: the tag \"PER\""));
}

TEST_F(Conll, TheTaskDecidesWhatIsRead) {
  options.annotation = Annotation::none;
  EXPECT_EQ(read("a.conll", "Ann\tB-PER\nran\n"), Lines{"Ann ran"});
  options.annotation = Annotation::labels;
  EXPECT_THAT(error("a.conll", "Ann\tB-PER\n"),
              HasSubstr("has entities, but the task needs a label per text"));
  options.annotation = Annotation::entities;
  EXPECT_THAT(error("a.csv", "text,label\na,1\n"), HasSubstr("CoNLL or JSON Lines"));
}

}  // namespace
}  // namespace clary::data
