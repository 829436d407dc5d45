#include <fmt/chrono.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "data/events/fitting.h"
#include "data/events/spelling.h"
#include "data/events/windows.h"
#include "support/errors.h"
#include "support/properties.h"

namespace clary::data {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Spelling, NumbersAsPeopleWriteThem) {
  for (const char* text : {"-1234.5", "-1,234.50", "-1.234,5", "-1 234,5", "-$1,234.5", "$-1234.5",
                           "−1234,50 €", "-1'234.5", "-1.2345e3", "-1,2345E+03"})
    EXPECT_EQ(read_number(text).under(false), -1234.5) << text;
  EXPECT_EQ(read_number("12,34,567").under(true), 1234567);
  EXPECT_EQ(read_number("0,125").under(false), 0.125);
  EXPECT_EQ(read_number(".5").under(true), 0.5);
  EXPECT_TRUE(read_number("1,234").is_ambiguous());
  for (const char* text :
       {"", "-", "1.2.3", "12 apples", "inf", "1e999", "2024-01-02", "1,23,4", "0x10", "$", "1e", ","})
    EXPECT_FALSE(read_number(text)) << text;
}

TEST(Spelling, DatesAsPeopleWriteThem) {
  for (const char* text :
       {"2024-03-31 17:05:00", "2024-03-31T19:05+02:00", "2024-03-31T12:05:00.000-0500", "31/3/24 17:05",
        "3/31/2024 5:05 PM", "Sun, 31 Mar 2024 17:05:00 GMT", "March 31st, 2024 at 5:05pm",
        "31/Mar/2024:17:05:00 +0000", "Sun Mar 31 17:05:00 +0000 2024", "20240331T170500Z", "20240331170500",
        "2024 3 31 17 5", "2024年3月31日 17:05", "1711904700", "1711904700000", "202403311705",
        "17:05 31-03-2024", "12:05 2024-03-31 -0500", "Sun Mar 31 12:05:00 -0500 2024"})
    EXPECT_EQ(read_instant(text).under(false), 1711904700) << text;
  EXPECT_EQ(read_date("1970-01-01 12:30 am").usual, 1800);
  EXPECT_TRUE(read_date("01/02/2024").is_ambiguous());
  EXPECT_EQ(read_date("17:05 05-03-2024").usual, read_date("2024-03-05 17:05").usual);
  for (const char* text : {"", "2023-02-29", "13/13/2024", "2024-01-01 25:00", "17:05", "1.2.3", "May",
                           "2024-01-01 10:00 EST", "42"})
    EXPECT_FALSE(read_instant(text)) << text;
}

TEST(Spelling, CategoriesMergeOnlyTheirOwnSpellings) {
  EXPECT_EQ(category_key("WEB"), category_key("Web"));
  EXPECT_EQ(category_key("03"), category_key("3.0"));
  EXPECT_NE(category_key("1.1"), category_key("1.10"));
  EXPECT_NE(category_key("12345678901234567"), category_key("12345678901234568"));
}

RC_GTEST_PROP(Spelling, AnyTimeSurvivesEachFormat, (uint32_t seconds)) {
  const std::tm time = fmt::gmtime(seconds);
  RC_ASSERT(read_date(fmt::format("{:%Y-%m-%d %H:%M:%S}", time)).under(true) == seconds);
  RC_ASSERT(read_date(fmt::format("{:%d.%m.%Y %H:%M:%S}", time)).under(false) == seconds);
  RC_ASSERT(read_date(fmt::format("{:%m/%d/%Y %I:%M:%S %p}", time)).under(true) == seconds);
}

RC_GTEST_PROP(Spelling, AnyTextIsReadOrRefused, ()) {
  const auto text =
      *rc::gen::container<std::string>(rc::gen::elementOf(std::string("0123456789012 .,:-+/eTmay$")));
  RC_ASSERT(!std::isinf(read_number(text).under(false)));
  RC_ASSERT(!std::isinf(read_instant(text).under(true)));
}

RC_GTEST_PROP(Bins, NoneIsEmptyOrWasted, (const std::vector<int8_t>& numbers)) {
  std::vector<float> sorted(numbers.begin(), numbers.end());
  std::ranges::sort(sorted);
  const Field field{.edges = bin_edges(sorted, 8)};
  std::set<int> used;
  for (const float number : sorted) used.insert(field.class_of(number));
  RC_ASSERT(field.edges.size() < size_t{8});
  RC_ASSERT(sorted.empty() || used.size() == field.edges.size() + 1);
}

TEST(Bins, ACommonValueTakesOne) {
  std::vector<float> rain(94);
  for (int amount = 1; amount <= 6; ++amount) rain.push_back(static_cast<float>(amount));
  EXPECT_THAT(bin_edges(rain, 4), ElementsAre(1, 3, 5));
}

RawTable table_of(std::string_view rows) {
  const TemporaryDirectory folder;
  write_file(folder.path() / "rows.csv", rows);
  return read_raw_table(folder.path() / "rows.csv", {.known_names = {"who"}});
}

TEST(Events, AreSortedByEntityAndTimeWithTiesInFileOrder) {
  const Schema schema{.entity = "who", .time_parts = {"day", "month", "year"}};
  const EventLog log = read_events(
      table_of(
          "who,day,month,year\nb,2,1,2024\na,1,2,2024\nb,1,1,2024\nb,NA,1,2024\nb,1,1,2024\n,1,1,2024\n"),
      schema);
  EXPECT_THAT(log.file_rows, ElementsAre(5, 1, 2, 3, 4, 0));
  EXPECT_EQ(log.histories.size(), 3);
}

TEST(Events, PartsOfATimeAreJoinedInAnyOrder) {
  using Names = std::vector<std::string>;
  for (const std::string_view year : {"2024", "24"}) {
    const std::string rows =
        fmt::format("who,year,month,mon,day,dom,hour,time\na,{},03,03,05,05,11,11:00\n", year);
    for (const Names& parts : {Names{"hour", "day", "month", "year"}, Names{"year", "mon", "day", "hour"},
                               Names{"year", "month", "dom", "hour"}, Names{"day", "mon", "year", "time"},
                               Names{"time", "month", "day", "year"}})
      EXPECT_THAT(read_events(table_of(rows), {.time_parts = parts}).times,
                  ElementsAre(read_date("2024-03-05 11:00").usual));
  }
}

TEST(Events, AnIgnoredTimeOnlyOrdersTheRows) {
  RawTable table = table_of("who,at,x\na,2024-01-02,1\na,2024-01-01,2\n");
  Schema schema{.columns = {"who", "at", "x"}, .entity = "who", .time_parts = {"at"}};
  infer_fields(table, {.ignored = {"at"}}, schema);
  EXPECT_THAT(read_events(std::move(table), schema).fields, ElementsAre(ElementsAre(2, 1)));
}

TEST(Events, AmbiguousNumbersFollowTheOtherCells) {
  const Schema schema{.fields = {{"x"}}};
  EXPECT_THAT(read_events(table_of("who;x\na;1,250\na;2,5\n"), schema).fields[0], ElementsAre(1.25, 2.5));
  EXPECT_THAT(read_events(table_of("who;x\na;1,250\na;2.5\n"), schema).fields[0], ElementsAre(1250, 2.5));
  EXPECT_THAT(read_events(table_of("who;x\na;1.250\n"), schema).fields[0], ElementsAre(1.25));
  EXPECT_THAT(input_error_of([&] { read_events(table_of("who;x\na;1,250\n"), schema); }),
              HasSubstr("--decimal-mark"));
}

TEST(Events, FieldsAreFittedOnTrainingRowsAlone) {
  std::string rows = "who,x,kind\n";
  for (int i = 0; i < 20; ++i)
    rows += i < 10 ? fmt::format("a,{},{}\n", i % 2, i % 2 == 0 ? "web" : "app") : "b,99,shop\n";
  RawTable table = table_of(rows);
  Schema schema{.columns = {"who", "x", "kind"}, .entity = "who"};
  infer_fields(table, {}, schema);
  EventReader reader(std::move(table), schema, {});
  reader.order_rows();
  const std::vector training{reader.log.histories[0]};
  fit_categories(reader, training, {}, schema);
  reader.read_fields();
  fit_numbers(reader.log, training, {}, schema);
  EXPECT_THAT(schema.fields[0].edges, ElementsAre(1));
  EXPECT_THAT(schema.fields[1].words, ElementsAre("app", "web"));
  EXPECT_EQ(schema.fields[1].class_of(reader.log.fields[1][19]), Field::unknown_class);
  EXPECT_EQ(schema_to_json(schema_from_json(schema_to_json(schema))), schema_to_json(schema));
}

RC_GTEST_PROP(Windows, CoverEveryRowAndNeverCrossTheSplit, (uint64_t seed)) {
  const auto lengths = *rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(1, 12)));
  EventLog log;
  for (const int length : lengths) {
    const int first = static_cast<int>(log.times.size());
    log.histories.push_back({first, first + length});
    for (int row = 0; row < length; ++row) log.times.push_back(first % 5 + row);
  }
  const Schema schema{.window = 4};
  const HistorySplit split = split_histories(
      schema, log, *rc::gen::element(SplitBy::time, SplitBy::entity, SplitBy::periods), 0.3, seed);
  std::vector<int> sides(log.times.size());
  for (const int side : {1, 2}) {
    for (const Window& window : cut_windows(schema, log, side == 1 ? split.training : split.validation, 3)) {
      RC_ASSERT(window.end - window.first <= 4);
      for (int row = window.first; row < window.end; ++row) sides[row] |= side;
    }
  }
  RC_ASSERT(std::ranges::all_of(sides, [](int side) { return side == 1 || side == 2; }));
}

TEST(Windows, PeriodsAreSpreadOverTheLogAndLeaveItsEndToTraining) {
  EventLog log{.histories = {{0, 1000}}, .file_rows = std::vector<int>(1000)};
  std::iota(log.file_rows.begin(), log.file_rows.end(), 0);
  const HistorySplit split = split_histories({}, log, SplitBy::periods, 0.1, 0);
  using testing::FieldsAre;
  EXPECT_THAT(split.validation, ElementsAre(FieldsAre(90, 110), FieldsAre(290, 310), FieldsAre(490, 510),
                                            FieldsAre(690, 710), FieldsAre(890, 910)));
  EXPECT_THAT(split.training.back(), FieldsAre(910, 1000));
}

}  // namespace
}  // namespace clary::data
