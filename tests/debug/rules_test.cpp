#include <gmock/gmock.h>

#include <cmath>

#include "base/random.h"
#include "debug/judge.h"
#include "debug/recorder.h"

namespace clary::debug {
namespace {

using enum Verdict::Status;
using testing::HasSubstr;

// A healthy classifier's run, of which a test spoils one part.
struct Script {
  int steps = 120;
  uint64_t seed = 0;
  // By the share of the run that is done.
  std::function<double(double)> loss = [](double done) { return 1 - 0.6 * done; };
  std::function<double(double)> validation_loss = [](double done) { return 1.05 - 0.6 * done; };
  double loss_noise = 0.05;
  float weight = 0.1F;
  float update = 0.001F;
  float gradient = 0.01F;
  float relu_bias = 0;
  float tanh_input = 1;
  float image_mean = 0;
  int padding = 2;
  int rare_rows = 16;
  bool answers_zero = false;
  uint64_t leaked_rows = 0;
  int scored_batches = 0;
  json::object facts{{"unoptimized", json::array()},
                     {"stale_gradients", 0},
                     {"training_mode", {{"batches", 0}, {"layers", json::array()}}},
                     {"truncation", {{"cut", 1}, {"rows", 100}, {"limit", 8}}}};
  double silence = 1;
};

void add_tensors(const Script& script, int step, Recorder& recorder) {
  Random random(script.seed);
  const auto add = [&](const char* name, Role role, float scale, float shift, std::vector<int64_t> shape) {
    std::vector<float> values(256);
    for (float& value : values) value = scale * random.symmetric() + shift;
    recorder.add_tensor(name, role, view_of(DataType::f32, std::move(shape), values.data(), values.size()));
  };
  for (const std::string name : {"fc1.weight", "fc2.weight"}) {
    add(name.c_str(), Role::weight, script.weight, script.update * static_cast<float>(step), {16, 16});
    add(("gradient/" + name).c_str(), Role::gradient, script.gradient, 0, {16, 16});
  }
  add("relu_output_0", Role::relu_output, 1, script.relu_bias, {16, 16});
  add("tanh_input_0", Role::tanh_input, script.tanh_input, 0, {16, 16});
  add("images", Role::input, 1, script.image_mean, {16, 1, 4, 4});
  std::vector<int64_t> tokens(10, 7);
  std::fill_n(tokens.begin(), script.padding, 0);
  recorder.add_tensor("tokens", Role::input, view_of(DataType::i64, {1, 10}, tokens.data(), tokens.size()));
}

void record(const Script& script, Recorder& recorder) {
  constexpr int epoch = 10;
  constexpr uint64_t batch = 32;
  Random random(script.seed);
  const auto add_batch = [&](uint64_t first_row, double loss) {
    std::vector<uint64_t> rows(batch);
    std::iota(rows.begin(), rows.end(), first_row);
    recorder.add_rows(rows);
    std::vector<int64_t> labels(batch);
    std::fill_n(labels.begin(), script.rare_rows, 1);
    recorder.add_classes(labels, script.answers_zero ? std::vector<int64_t>(batch) : labels);
    for (const auto& [name, value] : script.facts) recorder.set_fact(name, value);
    recorder.add_loss("loss", loss, batch);
  };
  for (int step = 0; step < script.steps; ++step) {
    const double done = static_cast<double>(step) / script.steps;
    recorder.begin_step(Mode::train);
    if (!recorder.wanted_roles().empty()) add_tensors(script, step, recorder);
    add_batch(step % epoch * batch, script.loss(done) * (1 + script.loss_noise * random.symmetric()));
    if (step % epoch != epoch - 1) continue;
    for (int index = 0; index <= script.scored_batches; ++index) {
      recorder.begin_step(Mode::eval);
      add_batch(index < script.scored_batches ? index * batch : epoch * batch - script.leaked_rows,
                script.validation_loss(done));
    }
  }
  recorder.finish();
}

Verdict judge(const RuleConfig& config, const Script& script) {
  const Settings settings{.rules = {config}};
  Judge judge(config);
  Recorder recorder(settings, Plan(settings), [&](const Step& step) { judge.observe(step); });
  record(script, recorder);
  judge.observe_silence(script.silence);
  judge.finish();
  return judge.verdict();
}

void expect_rule(const RuleConfig& config, const Script& faulty, const char* details,
                 const Script& healthy = {}) {
  SCOPED_TRACE(config.rule);
  const Verdict found = judge(config, faulty);
  EXPECT_EQ(found.status, issues_found);
  EXPECT_THAT(found.details, HasSubstr(details));
  EXPECT_NE(found.remedy, "");
  const Verdict passed = judge(config, healthy);
  EXPECT_EQ(passed.status, no_issues) << passed.details;
  const Verdict empty = judge(config, {.steps = 0});
  EXPECT_EQ(empty.status, not_judged);
  EXPECT_THAT(empty.details, HasSubstr("nothing to judge"));
}

RuleConfig rule(const char* name, std::map<std::string, std::string> parameters = {}) {
  return {name, name, std::move(parameters)};
}

TEST(Rules, JudgeWeightsAndGradients) {
  expect_rule(rule("ExplodingTensor"), {.gradient = INFINITY}, "gradient/fc1.weight has 0 NaN");
  expect_rule(rule("VanishingGradient"), {.gradient = 1e-9F}, "2 of 2 gradients");
  expect_rule(rule("AllZero"), {.gradient = 0}, "values of gradient/fc1.weight are zero");
  expect_rule(rule("WeightUpdateRatio"), {.update = 0}, "fc1.weight changed by 0 of its size");
  expect_rule(rule("WeightUpdateRatio"), {.update = 1}, "times its own size");
  expect_rule(rule("UnchangedTensor"), {.update = 0}, "fc1.weight has not changed");
  expect_rule(rule("TensorVariance", {{"max_threshold", "1"}}), {.weight = 10}, "variance of fc1.weight");
  expect_rule(rule("PoorWeightInitialization"), {.weight = 0}, "2 of 2 matrices are constant");
  expect_rule(rule("PoorWeightInitialization"), {.loss = [](double) { return 50; }, .weight = 3},
              "The first loss");
}

TEST(Rules, ALossAloneSaysNothingOfTheWeights) {
  Judge judge(rule("PoorWeightInitialization"));
  Step step;
  step.mode = Mode::train;
  step.tensors.emplace_back().role = Role::loss;
  judge.observe(step);
  judge.finish();
  EXPECT_EQ(judge.verdict().status, not_judged);
}

TEST(Rules, JudgeActivationsAndInputs) {
  expect_rule(rule("DeadRelu"), {.relu_bias = -2}, "100% of the units of relu_output_0");
  expect_rule(rule("SaturatedActivation"), {.tanh_input = 100}, "tanh_input_0 are saturated");
  expect_rule(rule("CheckInputImages"), {.image_mean = 100}, "The mean of images");
  expect_rule(rule("NLPSequenceRatio"), {.padding = 8}, "The token 0 is 80% of tokens");
}

TEST(Rules, JudgeLosses) {
  const auto flat = [](double) { return 1.0; };
  EXPECT_EQ(judge(rule("LossNotDecreasing"), {.loss = [](double) { return 0.1; }}).status, no_issues);
  expect_rule(rule("LossNotDecreasing"), {.loss = flat}, "has not fallen in 120 steps");
  expect_rule(rule("LossNotDecreasing"), {.loss = [](double done) { return 1 + done; }}, "has risen");
  expect_rule(rule("Overtraining"), {.validation_loss = flat}, "for 10 evaluations");
  expect_rule(rule("Overfit"), {.validation_loss = [](double done) { return 0.8 + done; }}, "in validation");
}

TEST(Rules, LetOneBadEvaluationPassUnlessPatienceIsSet) {
  const Script spike{
      .validation_loss = [](double done) { return done > 0.7 && done < 0.8 ? 3 : 1 - 0.2 * done; }};
  EXPECT_EQ(judge(rule("Overfit"), spike).status, no_issues);
  EXPECT_EQ(judge(rule("Overfit", {{"patience", "1"}}), spike).status, issues_found);
}

TEST(Rules, JudgeClasses) {
  expect_rule(rule("ClassImbalance"), {.rare_rows = 1}, "a ratio over 10");
  expect_rule(rule("Confusion"), {.answers_zero = true}, "class 1 is right in 0 of its 16");
  expect_rule(rule("CollapsedPredictions"), {.answers_zero = true}, "answers 0 for 32 of 32 rows");
}

TEST(Rules, JudgeHabits) {
  expect_rule(rule("MissingFromOptimizer"), {.facts = {{"unoptimized", json::array{"head"}}}}, "has head");
  expect_rule(rule("GradientsNotZeroed"), {.facts = {{"stale_gradients", 3}}}, "3 steps running");
  expect_rule(rule("EvaluationInTrainingMode"),
              {.facts = {{"training_mode", {{"batches", 2}, {"layers", json::array{"drop"}}}}}}, "with drop");
  expect_rule(rule("HeavyTruncation"),
              {.facts = {{"truncation", {{"cut", 60}, {"rows", 100}, {"limit", 8}}}}}, "60 of 100 texts");
  expect_rule(rule("StalledTrainingRule"), {.silence = 2000}, "2000 s");
}

TEST(Rules, TellALeakFromAScoreOnTheTrainingSet) {
  for (const int batches : {0, 3, 9})
    expect_rule(rule("ValidationLeak"), {.leaked_rows = 8}, "8 of the 32", {.scored_batches = batches});
}

TEST(Rules, CompareWithAnotherRun) {
  const TemporaryDirectory folder;
  const RuleConfig config = rule("SimilarAcrossRuns", {{"other_trial_0", folder.path()}});
  const Settings settings{.rules = {config}, .tensors = folder.path()};
  Recorder recorder(settings, Plan(settings), {});
  record({}, recorder);
  expect_rule(config, {}, "are alike", {.seed = 1});
}

TEST(Rules, RaiseNoAlarmForNoisyFallingLosses) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Random random(seed, 1);
    const double scale = std::pow(10, 2 * random.symmetric());
    const double floor = 0.25 + 0.2 * random.symmetric();
    const double pace = 6 + 4 * random.symmetric();
    const auto loss = [=](double done) { return scale * (floor + (1 - floor) * std::exp(-pace * done)); };
    const Script script{.steps = 100 + static_cast<int>(random.next() % (seed % 8 == 0 ? 1500 : 200)),
                        .seed = seed,
                        .loss = loss,
                        .validation_loss = loss,
                        .loss_noise = 0.3 + 0.3 * random.symmetric()};
    for (const char* name : {"LossNotDecreasing", "Overfit"}) {
      const Verdict verdict = judge(rule(name), script);
      EXPECT_EQ(verdict.status, no_issues) << "seed " << seed << ": " << verdict.details;
    }
  }
}

}  // namespace
}  // namespace clary::debug
