#include "data/csv.h"
#include "fixture.h"

namespace clary::data {
namespace {

using Tables = Reading;

TEST_F(Tables, EveryWayOfSavingGivesTheCleanResult) {
  for (const std::string_view saved : {
           "text,label\n\"Good, cheap\",1\nBad,0\n",
           "\xEF\xBB\xBFtext,label\r\n\"Good, cheap\",1\r\nBad,0",
           "text,label\r\"Good, cheap\",1\rBad,0\r",
           "text;label\nGood, cheap;1\nBad;0\n",
           "text|label\nGood, cheap|1\nBad|0\n",
           "text\tlabel\nGood, cheap\t1\nBad\t0\n",
           "sep=;\ntext;label\nGood, cheap;1\nBad;0\n",
           "\n\ntext,label\n\n\"Good, cheap\",1\n,\n  \nBad,0\n\n",
           "Reviews\n\ntext,label\n\"Good, cheap\",1\nBad,0\n",
           "Review,\nExported,Monday\ntext,label\n\"Good, cheap\",1\nBad,0\n",
           "Our survey\nwords;mood\nGood, cheap;1\nBad;0\n",
           " TEXT , Label \n\"Good, cheap\", 1\nBad,0 \n",
           "text, label\n\"Good, cheap\", \"1\"\nBad, 0\n",
           "text,label,,\n\"Good, cheap\",1,,\nBad,0\n",
           ",text,label\n0,\"Good, cheap\",1\n1,Bad,0\n",
           "0,1\n\"Good, cheap\",1\nBad,0\n",
           "text,label\n\"Good, cheap\",1\ntext,label\nBad,0\n",
           "\"Good, cheap\",1\nBad,0\n",
       }) {
    EXPECT_EQ(read("a.csv", saved), (Lines{"Good, cheap=1", "Bad=0"})) << saved;
  }
}

TEST_F(Tables, TextIsUnalteredApartFromLineEnds) {
  EXPECT_EQ(read("a.csv", "text,label\r\n\"a\r\n\r\n\"\"b\"\"\",1\r\n 5'4\" tall ,0\r\n"),
            (Lines{"a\n\n\"b\"=1", " 5'4\" tall =0"}));
}

TEST_F(Tables, TsvWithoutQuotingKeepsItsQuotes) {
  EXPECT_EQ(read("a.tsv", "text\tlabel\n\"Wow\"\t1\n\"Big\" is dull\t0\n"),
            (Lines{"\"Wow\"=1", "\"Big\" is dull=0"}));
  EXPECT_EQ(read("a.tsv", "text\tlabel\n\"opens\t1\ncloses\"\t0\n"), (Lines{"\"opens=1", "closes\"=0"}));
  EXPECT_EQ(read("a.tsv", "label\ttext\n1\t\"opens\n0\tplain\n"), (Lines{"\"opens=1", "plain=0"}));
}

TEST_F(Tables, TsvWithQuotingLosesItsQuotes) {
  EXPECT_EQ(read("a.tsv", "\"text\"\t\"label\"\n\"a\tb\nc\"\t\"1\"\n"), Lines{"a\tb\nc=1"});
  EXPECT_EQ(read("a.tsv", "text\tlabel\n\"5'4\"\" tall\"\t1\n\"a, b\"\t0\n"),
            (Lines{"5'4\" tall=1", "a, b=0"}));
  EXPECT_EQ(read("a.tsv", "label\ttext\n1\t\"two\n\nlines\"\n0\t\"a\tb\"\n"),
            (Lines{"two\n\nlines=1", "a\tb=0"}));
}

TEST_F(Tables, FaultsNameTheLine) {
  EXPECT_THAT(error("a.csv", "text,label\n\"a\nb\",1\ngood, cheap,1\n"),
              HasSubstr("a.csv, line 4: expected 2 cells"));
  EXPECT_THAT(error("a.csv", "text,label\na,1\nb\nc,0\n"), HasSubstr("line 3: expected 2 cells"));
  EXPECT_THAT(error("a.csv", "text,label\na,1\n\"b,0\nc,1\n"), HasSubstr("line 3: unclosed quote"));
  EXPECT_THAT(error("a.csv", "text,label\n\"a,1\n\"b\",0\n"), HasSubstr("line 2: unclosed quote"));
  EXPECT_THAT(error("a.csv", "text,label\n\"a\" b,1\n"), HasSubstr("line 2: text follows a closing quote"));
}

TEST_F(Tables, SkippedRowsAreCounted) {
  EXPECT_EQ(read("a.csv", "My title\ntext,label\na,1\n ,0\n,1\nb,\n"), Lines{"a=1"});
  EXPECT_THAT(log, AllOf(HasSubstr("skipped \"My title\""), HasSubstr("2 rows with no text, first on line 4"),
                         HasSubstr("1 row with no label, first on line 6")));
}

TEST_F(Tables, HeaderlessFilesKeepTheirFirstRow) {
  EXPECT_EQ(read("a.csv", "so good,up\nso bad,down\nso nice,up\n").size(), 3);
  EXPECT_EQ(read("a.csv", "where is it,question\nhere it is,answer\nwho is it,question\n").size(), 3);
  EXPECT_EQ(read("a.tsv", "up\tThis one is great.\ndown\tThis one is not.\n").size(), 2);
  options.annotation = Annotation::none;
  EXPECT_EQ(read("a.csv", "this one is great\nbad\n"), (Lines{"this one is great", "bad"}));
}

TEST_F(Tables, OneColumnMayHoldCommas) {
  options.annotation = Annotation::none;
  EXPECT_EQ(read("a.csv", "Review\ngood, cheap\nbad, slow\n\"two\nlines\"\n"),
            (Lines{"good, cheap", "bad, slow", "two\nlines"}));
}

TEST_F(Tables, ColumnsAreInferredFromNames) {
  const Corpus corpus =
      load(save("a.csv", "review_id,label_id,Sentiment,title,Review Body\n7,0,-1,Oh no,Bad\n"));
  EXPECT_EQ(describe(corpus), Lines{"Bad=-1"});
  EXPECT_EQ(corpus.columns.text, "Review Body");
  EXPECT_EQ(corpus.columns.label, "Sentiment");
  for (const std::string names : {"text,text_pair", "sentence1,sentence2", "Premise,Hypothesis"}) {
    EXPECT_EQ(read("a.csv", "idx," + names + ",label\n0,a,b,1\n"), Lines{"a|b=1"}) << names;
  }
}

TEST_F(Tables, ColumnsAreInferredFromContent) {
  EXPECT_EQ(read("a.csv", "評価,本文\n良い,とても使いやすい\n悪い,すぐ壊れた\n"),
            (Lines{"とても使いやすい=\"良い\"", "すぐ壊れた=\"悪い\""}));
  EXPECT_EQ(read("a.csv",
                 "n,review,said,at\n1,5,so good,9:01\n2,1,so bad,9:02\n3,5,so nice,9:03\n4,1,so poor,9:04\n"),
            (Lines{"so good=5", "so bad=1", "so nice=5", "so poor=1"}));
}

TEST_F(Tables, AmbiguityNamesTheOptionAndTheColumns) {
  EXPECT_THAT(error("a.csv", "pros,cons,label\nit fits,it tore,1\n"),
              AllOf(HasSubstr("--text-column"), HasSubstr(R"("pros", "cons", "label")")));
  EXPECT_THAT(error("a.csv", "text,stars,size\nit fits,5,M\n"), HasSubstr("--label-column"));
  options.columns.text = "words";
  EXPECT_THAT(error("a.csv", "text,label\na,1\n"), HasSubstr("no column \"words\""));
  EXPECT_THAT(error("a.csv", "words,words,label\na,b,1\n"), HasSubstr("2 columns are named"));
}

TEST_F(Tables, NamedColumnsComeBeforeRememberedOnes) {
  const std::string_view file = "text,text_pair,My Notes,label,stars\na,b,c,1,5\n";
  options.preferred_columns = {.text = "text", .label = "stars"};
  EXPECT_EQ(read("a.csv", file), Lines{"a=5"});
  options.preferred_columns = {"absent", "also absent", "gone"};
  EXPECT_EQ(read("a.csv", file), Lines{"a|b=1"});
  options.preferred_columns = {"text", "text_pair", "stars"};
  options.columns = {.text = "TEXT", .label = "label"};
  EXPECT_EQ(read("a.csv", file), Lines{"a=1"});
  options.columns.pair = "mynotes";
  EXPECT_EQ(read("a.csv", file), Lines{"a|c=1"});
}

class Labels : public Reading {
 protected:
  Lines labels_of(const Lines& cells) {
    std::string file = "text,label\n";
    for (const std::string& cell : cells) file += "a," + cell + "\n";
    Lines labels;
    for (const Label& label : load(save("a.csv", file)).labels) labels.push_back(label.json);
    return labels;
  }
};

TEST_F(Labels, AreTypedTogetherAndSorted) {
  EXPECT_EQ(labels_of({"10", "1.0", "-1", "+1", "2", "0.5", "−1", "２"}),
            (Lines{"-1", "0.5", "1", "2", "10"}));
  EXPECT_EQ(labels_of({"007", "7"}), (Lines{"\"7\"", "\"007\""}));
  EXPECT_EQ(labels_of({"TRUE", "False"}), (Lines{"false", "true"}));
  EXPECT_EQ(labels_of({"NA", "EU"}), (Lines{"\"EU\"", "\"NA\""}));
}

TEST_F(Labels, SpellingsOfOneLabelAreMergedAloud) {
  EXPECT_EQ(labels_of({"Good", "good ", "good", "caf\u00E9", "cafe\u0301"}),
            (Lines{"\"caf\u00E9\"", "\"good\""}));
  EXPECT_THAT(log, HasSubstr(R"(line 2: the label "Good" is read as "good")"));
}

TEST_F(Labels, StraysAreReported) {
  EXPECT_EQ(labels_of({"0", "NA", "1"}), (Lines{"0", "1"}));
  EXPECT_THAT(log, HasSubstr("skipped 1 row with NA"));
  labels_of({"0", "1", "#DIV/0!"});
  EXPECT_THAT(log, HasSubstr("line 4: the label \"#DIV/0!\" is not a number"));
  labels_of({"up", "up", "up", "up", "up", "upp"});
  EXPECT_THAT(log, HasSubstr("line 7: no other row has the label \"upp\""));
}

TEST(ParseCsv, ReadsHeaderlessRows) {
  EXPECT_EQ(parse_csv("a;b\r\n\n\"c,\r\nd\", e\n\"\"", "body"),
            (std::vector<Lines>{{"a;b"}, {"c,\nd", " e"}, {""}}));
  EXPECT_THAT(input_error_of([] { parse_csv("a\n\"b\nc\n", "body"); }),
              HasSubstr("body, line 2: unclosed quote"));
  EXPECT_THAT(input_error_of([] { parse_csv("\xFF", "body"); }), HasSubstr("invalid UTF-8"));
}

}  // namespace
}  // namespace clary::data
