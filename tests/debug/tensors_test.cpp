#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include "base/random.h"
#include "debug/event_file.h"
#include "debug/judge.h"
#include "debug/recorder.h"
#include "debug/trial_reader.h"
#include "support/properties.h"

namespace clary::debug {
namespace {

TensorView vector_of(const std::vector<float>& values) {
  return view_of(DataType::f32, {std::ssize(values)}, values.data(), values.size());
}

RC_GTEST_PROP(Statistics, AgreeWithTheirDefinitionsAtAnyScale, ()) {
  const double scale = std::pow(10.0, *rc::gen::inRange(-30, 30));
  const double offset = *rc::gen::element(0, 1000);
  Random random(*rc::gen::arbitrary<uint64_t>());
  std::vector<float> finite(*rc::gen::inRange(1, 3000));
  for (float& value : finite)
    value =
        random.next() % 4 == 0 && offset == 0 ? 0 : static_cast<float>(scale * (offset + random.symmetric()));
  std::vector<float> values = finite;
  const std::vector<float> odd =
      *rc::gen::container<std::vector<float>>(rc::gen::element(NAN, INFINITY, -INFINITY));
  for (const float value : odd)
    values.insert(values.end() - static_cast<int>(random.next() % finite.size()), value);

  const auto count = static_cast<double>(finite.size());
  double mean = 0;
  double abs_mean = 0;
  double variance = 0;
  for (const double value : finite)
    std::tie(mean, abs_mean) = std::pair(mean + value / count, abs_mean + std::abs(value) / count);
  for (const double value : finite) variance += (value - mean) * (value - mean) / count;
  const Statistics found = statistics_of(vector_of(values));
  RC_ASSERT(found.nans + found.infinities == static_cast<double>(odd.size()));
  RC_ASSERT(found.zeros == static_cast<double>(std::ranges::count(finite, 0.0F)));
  RC_ASSERT(found.minimum == std::ranges::min(finite) && found.maximum == std::ranges::max(finite));
  RC_ASSERT(std::abs(found.mean - mean) <= 1e-5 * abs_mean &&
            std::abs(found.abs_mean - abs_mean) <= 1e-5 * abs_mean);
  RC_ASSERT(std::abs(found.variance - variance) <= 1e-4 * variance + 1e-20 * abs_mean * abs_mean);
}

TEST(Reduction, IsAsNumPyHasIt) {
  const std::vector<float> values{3, -4};
  for (const auto& [name, expected] : std::map<std::string, double>{{"l2_norm", 5},
                                                                    {"l1", 7},
                                                                    {"abs_min", 3},
                                                                    {"max", 3},
                                                                    {"prod", -12},
                                                                    {"std", 3.5},
                                                                    {"abs_variance", 0.25}})
    EXPECT_EQ(Reduction(name).of(vector_of(values), {}), expected) << name;
  EXPECT_TRUE(std::isnan(Reduction("max").of(vector_of({NAN, 1}), {})));
}

RC_GTEST_PROP(EventFile, ARecordIsReadBackAndADamagedOneThrows,
              (const std::vector<float>& values, const std::string& name)) {
  std::ostringstream file;
  write_tensor_record(file, 7, name, vector_of(values));
  std::string record = file.str();
  RC_ASSERT(read_tensor_record(record).bytes == vector_of(values).bytes);
  record[*rc::gen::inRange<size_t>(0, record.size())] = *rc::gen::arbitrary<char>();
  try {
    const TensorView tensor = read_tensor_record(record);
    RC_ASSERT(statistics_of(tensor).count == static_cast<double>(tensor.count()));
  } catch (const std::exception& error) {
    RC_ASSERT(*error.what() != '\0');
  }
}

TEST(Selection, PatternsLookAheadAndGiveUpOnEndlessBacktracking) {
  Selection selection;
  selection.add_patterns("^(?!gradient).*weight,^(a+)+$");
  const auto matches = [&](const std::string& name) { return selection.matches(name, Role::activation, {}); };
  EXPECT_TRUE(matches("Net_fc1.weight"));
  EXPECT_FALSE(matches("gradient/Net_fc1.weight"));
  EXPECT_FALSE(matches(std::string(80, 'a') + "b"));
}

TEST(Schedule, ListedStepsAreSavedOutsideTheRangeToo) {
  const Schedule schedule{.interval = 10, .steps = {3}, .first = 20, .end = 40};
  std::vector<int> saved;
  for (int step = 0; step < 100; ++step) {
    if (schedule.has(step)) saved.push_back(step);
  }
  EXPECT_THAT(saved, testing::ElementsAre(3, 20, 30));
}

int run_steps(const fs::path& folder, int steps) {
  const Settings settings{.rules = {{"a", "LossNotDecreasing"}, {"b", "ExplodingTensor"}}, .tensors = folder};
  Recorder recorder(settings, Plan(settings), {});
  for (int step = 0; step < steps; ++step) {
    recorder.begin_step(Mode::train);
    recorder.add_tensor("gradient/w", Role::gradient, vector_of({1, 2}));
    recorder.add_loss("loss", 0.7, 1);
  }
  recorder.finish();
  return static_cast<int>(std::distance(fs::directory_iterator(folder / "summaries"), {}));
}

Verdict verdict_on(const fs::path& folder) {
  Judge judge({"a", "LossNotDecreasing"});
  TrialReader(folder).read_new_steps([&](const Step& step) { judge.observe(step); }, true);
  judge.finish();
  return judge.verdict();
}

TEST(Trial, AHundredThousandStepsAreSavedUnderAThousandTimes) {
  const TemporaryDirectory folder;
  EXPECT_LT(run_steps(folder.path(), 100'000), 1000);
}

TEST(Trial, ASecondProcessGoesOnWhereTheFirstEnded) {
  const TemporaryDirectory folder;
  run_steps(folder.path(), 30);
  run_steps(folder.path(), 30);
  std::vector<int64_t> steps;
  TrialReader(folder.path()).read_new_steps([&](const Step& step) { steps.push_back(step.global); }, true);
  EXPECT_TRUE(std::ranges::is_sorted(steps));
  EXPECT_EQ(steps.back(), 59);
}

TEST(Trial, SmdebugsFilesAloneAreJudgedAndDamagedOnesPassedOver) {
  const TemporaryDirectory folder;
  run_steps(folder.path(), 100);
  remove_tree(folder.path() / "summaries");
  write_file(folder.path() / "index/000000000/000000000002_worker_0.json", "{");
  EXPECT_THAT(verdict_on(folder.path()).details, testing::HasSubstr("loss has not fallen"));
}

}  // namespace
}  // namespace clary::debug
