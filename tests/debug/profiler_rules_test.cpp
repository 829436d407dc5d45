#include <malloc.h>

#include <random>

#include "debug/profiler_job.h"
#include "support/errors.h"

namespace clary::debug::profiling {
namespace {

using testing::HasSubstr;
using enum Verdict::Status;
using Load = InventedJob::Load;
using Times = InventedJob::Times;

const std::vector<std::string> gpu_rules{"CPUBottleneck", "GPUMemoryIncrease", "LoadBalancing",
                                         "LowGPUUtilization"};
const std::vector<std::string> other_rules{
    "BatchSize",          "Dataloader",  "IOBottleneck",  "MaxInitializationTime", "OverallFrameworkMetrics",
    "OverallSystemUsage", "StepOutlier", "ProfilerReport"};

Times even(int) { return {}; }

Verdict judge_load(const std::string& rule, const std::function<Load(int)>& load_at) {
  InventedJob job;
  job.add_samples(60, load_at);
  return job.judge(rule);
}

Verdict judge_steps(const std::string& rule, int count, const std::function<Times(int)>& times_at,
                    int workers = 0) {
  InventedJob job;
  job.add_samples(2, Load{});
  job.add_steps(count, times_at, workers);
  return job.judge(rule);
}

#define EXPECT_VERDICT(expression, expected, words)                \
  [&](const Verdict& verdict) {                                    \
    EXPECT_EQ(verdict.status, expected) << verdict.details;        \
    EXPECT_THAT(verdict.details, HasSubstr(words));                \
    EXPECT_EQ(verdict.remedy.empty(), (expected) != issues_found); \
  }(expression)

TEST(ProfilerRules, JudgeNothingWithoutData) {
  const InventedJob job;
  for (const auto& rules : {gpu_rules, other_rules}) {
    for (const std::string& rule : rules) {
      EXPECT_TRUE(is_profiler_rule(rule));
      EXPECT_EQ(job.judge(rule, {}, false).status, in_progress) << rule;
      EXPECT_VERDICT(job.judge(rule), not_judged, "recorded");
    }
  }
  EXPECT_FALSE(is_profiler_rule("Overfit"));
}

TEST(ProfilerRules, PassAHealthyJobAndSayWhichNeedAGpu) {
  InventedJob job, with_gpus, brief;
  job.add_samples(40, Load{});
  job.add_steps(200, even);
  with_gpus.add_samples(40, Load{.gpus = {{95, 60}, {90, 60}}});
  brief.add_samples(5, Load{.cpu = 5});
  brief.add_steps(5, even);
  for (const std::string& rule : other_rules) EXPECT_EQ(job.judge(rule).status, no_issues) << rule;
  for (const std::string& rule : gpu_rules) {
    EXPECT_VERDICT(job.judge(rule), not_judged, "no GPU");
    EXPECT_EQ(with_gpus.judge(rule).status, no_issues) << rule;
  }
  for (const char* rule : {"BatchSize", "IOBottleneck", "Dataloader", "StepOutlier"})
    EXPECT_VERDICT(brief.judge(rule), not_judged, "too short");
}

TEST(ProfilerRules, FindWastedResourcesInAShortJob) {
  EXPECT_VERDICT(judge_load("BatchSize", [](int) { return Load{.cpu = 25}; }), issues_found,
                 "25% of its 4 cores");
  EXPECT_VERDICT(judge_load("BatchSize", [](int) { return Load{.cpu = 50, .threads_per_core = 2}; }),
                 no_issues, "35%");
  EXPECT_VERDICT(judge_load("BatchSize", [](int) { return Load{.cpu = 25, .gpus = {{30, 20}}}; }),
                 issues_found, "30% for the GPU");
  EXPECT_VERDICT(judge_load("BatchSize", [](int) { return Load{.cpu = 25, .gpus = {{30, 90}}}; }), no_issues,
                 "90%");
  EXPECT_VERDICT(judge_load("CPUBottleneck", [](int) { return Load{.gpus = {{2, 20}}}; }), issues_found,
                 "100% of the time");
  EXPECT_VERDICT(judge_load("IOBottleneck", [](int) { return Load{.cpu = 5, .io_wait = 80}; }), issues_found,
                 "100% of the time");
  EXPECT_VERDICT(judge_load("IOBottleneck", [](int) { return Load{.io_wait = 80}; }), no_issues,
                 " 0% of the time");
  EXPECT_VERDICT(judge_load("LowGPUUtilization",
                            [](int at) { return Load{.gpus = {{99, 1}, {at % 4 == 0 ? 0.0 : 99, 1}}}; }),
                 issues_found, "GPU 1 was 0% busy");
  EXPECT_VERDICT(judge_load("LoadBalancing", [](int) { return Load{.gpus = {{90, 1}, {20, 1}}}; }),
                 issues_found, "GPU 1 was 20%");
  EXPECT_VERDICT(judge_load("LoadBalancing", [](int) { return Load{.gpus = {{90, 1}}}; }), not_judged,
                 "single GPU");
  EXPECT_VERDICT(judge_load("GPUMemoryIncrease", [](int at) { return Load{.gpus = {{90, 1.0 * at}}}; }),
                 issues_found, "up from");
}

TEST(ProfilerRules, FireWhileTheJobRunsButNotWithinTheirPatience) {
  InventedJob job;
  Profiler profiler(job.system(), job.framework(),
                    {{"idle", "BatchSize", {{"patience", "100"}, {"window", "20"}}},
                     {"leak", "GPUMemoryIncrease", {{"patience", "1"}}},
                     {"all", "ProfilerReport", {}}});
  const auto statuses_after = [&](int count, double memory) {
    job.add_samples(count, Load{.cpu = 5, .gpus = {{5, memory}}});
    profiler.update(false);
    const std::vector<Verdict> verdicts = profiler.verdicts();
    return std::vector{verdicts[0].status, verdicts[1].status, verdicts[2].status};
  };
  EXPECT_EQ(statuses_after(119, 10), (std::vector{in_progress, in_progress, in_progress}));
  EXPECT_EQ(statuses_after(20, 13), (std::vector{issues_found, in_progress, in_progress}));
  EXPECT_EQ(statuses_after(20, 16), (std::vector{issues_found, issues_found, in_progress}));
}

TEST(Dataloader, FiresWhenTrainingWaitsAndNotForFewWorkersAlone) {
  const Verdict starved = judge_steps("Dataloader", 100, [](int) { return Times{.data = 95}; });
  EXPECT_VERDICT(starved, issues_found, "50% of the time: 95 ms of each 190 ms step");
  EXPECT_THAT(starved.remedy, HasSubstr("num_workers"));
  EXPECT_VERDICT(judge_steps("Dataloader", 100, even), no_issues, "0 workers for 4 cores");
  EXPECT_VERDICT(judge_steps("Dataloader", 100, even, 16), issues_found, "16 workers for 4 cores");
  EXPECT_VERDICT(judge_steps("Dataloader", 100, [](int at) { return Times{.data = at == 0 ? 9000.0 : 1}; }),
                 no_issues, "1%");
  EXPECT_VERDICT(judge_steps("Dataloader", 100, [](int) { return Times{0.5, 0.2, 0.2, 0.1}; }), no_issues,
                 "only 49 ms");
  EXPECT_VERDICT(judge_steps("Dataloader", 100, [](int) { return Times{.data = 0}; }), not_judged,
                 "not recorded");
}

TEST(StepOutlier, NamesStallsAndTheirPhase) {
  std::mt19937 random(1);
  EXPECT_VERDICT(
      judge_steps("StepOutlier", 200, [&](int) { return Times{.data = random() % 10 == 0 ? 905.0 : 1}; }),
      issues_found, "took 1.0 s, mostly in its data phase");
  EXPECT_VERDICT(
      judge_steps("StepOutlier", 200, [](int at) { return Times{.optimizer = at % 10 == 0 ? 500.0 : 5}; }),
      issues_found, "optimizer phase");
}

TEST(StepOutlier, AllowsWarmingUpEpochsAndLongBatches) {
  std::mt19937 random(1);
  const std::vector<std::function<Times(int)>> runs{
      [](int at) { return Times{.forward = at < 5 ? 5000.0 : 30}; },
      [](int at) { return Times{.data = at % 25 == 0 ? 900.0 : 1, .other = at % 25 == 24 ? 2000.0 : 0}; },
      [](int at) {
        return Times{.other = at % 30 == 19 || at % 30 == 29 ? 900.0 : 0,
                     .mode = at % 30 < 20 ? Mode::train : Mode::eval};
      },
      [&](int) {
        const double length = random() % 10 == 0 ? 8 : 1;
        return Times{.forward = 30 * length, .backward = 60 * length};
      },
      [&](int) { return Times{0, 0, 0, 0, std::lognormal_distribution(4.0, 0.8)(random)}; },
      [](int at) { return Times{.optimizer = at % 199 == 0 ? 900.0 : 5}; }};
  for (const auto& run : runs) EXPECT_VERDICT(judge_steps("StepOutlier", 3000, run), no_issues, "TRAIN");
}

TEST(MaxInitializationTime, FiresOnlyWhereStepsWouldBeSeen) {
  InventedJob job;
  job.add_samples(200, Load{});
  EXPECT_VERDICT(job.judge("MaxInitializationTime", {{"threshold", "1"}}), not_judged, "No training steps");
  job.add_steps(0, even);
  EXPECT_VERDICT(job.judge("MaxInitializationTime", {{"threshold", "1"}}, false), issues_found,
                 "No step had begun");
  job.add_steps(1, even, 0, 90.5);
  EXPECT_VERDICT(job.judge("MaxInitializationTime", {{"threshold", "2"}}), no_issues, "began 90 s after");
}

TEST(ProfilerRules, TakeTheSdksParametersAndRefuseOthers) {
  const auto error = [](const std::string& rule, std::map<std::string, std::string> parameters) {
    return input_error_of([&] { check_profiler_rule({"name", rule, parameters}); });
  };
  const std::map<std::string, std::vector<std::string>> sent{
      {"BatchSize",
       {"cpu_threshold_p95", "gpu_threshold_p95", "gpu_memory_threshold_p95", "patience", "window"}},
      {"CPUBottleneck", {"threshold", "gpu_threshold", "cpu_threshold", "patience"}},
      {"Dataloader", {"min_threshold", "max_threshold"}},
      {"GPUMemoryIncrease", {"increase", "patience", "window"}},
      {"IOBottleneck", {"threshold", "gpu_threshold", "io_threshold", "patience"}},
      {"LoadBalancing", {"threshold", "patience"}},
      {"LowGPUUtilization", {"threshold_p95", "threshold_p5", "window", "patience"}},
      {"MaxInitializationTime", {"threshold"}},
      {"OverallSystemUsage", {}},
      {"StepOutlier", {"stddev", "n_outliers"}}};
  for (const auto& [rule, names] : sent) {
    for (const std::string& name : names) EXPECT_EQ(error(rule, {{name, "7"}}), "(no error)");
    EXPECT_EQ(error(rule, {{"scan_interval_us", "60000000"}}), "(no error)");
  }
  EXPECT_EQ(error("StepOutlier", {{"mode", "None"}}), "(no error)");
  EXPECT_THAT(error("StepOutlier", {{"mode", "fast"}}), HasSubstr("fast"));
  EXPECT_THAT(error("BatchSize", {{"window", "0"}}), HasSubstr("window is 0"));
  EXPECT_THAT(error("ProfilerReport", {{"BatchSize_size", "1"}}), HasSubstr("size is not one of its"));
  EXPECT_THAT(error("ProfilerReport", {{"Speed_limit", "1"}}), HasSubstr("Speed_limit"));
}

TEST(ProfilerReport, TakesOverridesInEitherSpelling) {
  InventedJob job;
  job.add_samples(60, Load{.cpu = 40});
  EXPECT_VERDICT(job.judge("ProfilerReport"), issues_found, "BatchSize: ");
  EXPECT_EQ(job.judge("ProfilerReport", {{"batchsize_CPU_threshold_p95", "30"}}).status, no_issues);
  EXPECT_EQ(job.judge("ProfilerReport", {{"opt_out_telemetry", "False"},
                                         {"custom_rule_parameters",
                                          "{'BatchSize_cpu_threshold_p95': 30, 'StepOutlier_mode': None}"}})
                .status,
            no_issues);
}

TEST(ProfilerReport, PutsFindingsFirstAndKeepsThemText) {
  InventedJob job;
  job.add_samples(60, Load{});
  job.add_steps(100, [](int) { return Times{.data = 95}; });
  Profiler profiler(job.system(), job.framework(), {});
  profiler.update(true);
  RunSummary run{.name = "<i>感情</i>",
                 .has_ended = true,
                 .facts = {{"<i>", "<i>"}},
                 .verdicts = {{"<i>", {issues_found, "<i>", "<i>"}}},
                 .training_loss = {{0, 1}, {1, NAN}}};
  const TemporaryDirectory output;
  profiler.write_report(output.path(), run);
  const std::string page = read_file(output.path() / "profiler-report.html");
  size_t position = 0;
  for (const char* part :
       {"感情", "2 issues found", "Training waited for data", "Passed", "Not judged", "not finite at step 1",
        "Time per step", "CPU (% of 4 cores)", "No operators were timed", "no GPU</dd>"}) {
    position = page.find(part, position);
    ASSERT_NE(position, std::string::npos) << part;
  }
  EXPECT_EQ(page.find("<i>"), std::string::npos);
  EXPECT_EQ(page.find("Still running"), std::string::npos);
  run.has_ended = false;
  EXPECT_NE(profiler.report_page(run).find("Still running"), std::string::npos);
  EXPECT_EQ(files_under(output.path() / "profiler-reports").size(), 11);
  EXPECT_EQ(read_json_object(output.path() / "profiler-reports/Dataloader.json").at("RuleTriggered"), 1);
}

TEST(Profiler, LosesOnlyWhatIsDamagedAndWaitsForHalfALine) {
  InventedJob job;
  job.add_samples(1, Load{.cpu = 10});
  std::ofstream file(files_under(job.system()).at(0), std::ios::app);
  file << "[1,\n{\"Name\":\"cpu\"}\n\xFF\n" << R"({"Type":"cpu","Name":"cpu","Value":5)" << std::flush;
  job.add_steps(100, even);
  write_file(files_under(job.framework()).at(0), std::string(10'000, '{'));
  Profiler profiler(job.system(), job.framework(),
                    {{"", "OverallSystemUsage"}, {"", "OverallFrameworkMetrics"}});
  profiler.update(false);
  file << R"(0,"NodeId":"algo-1","Timestamp":1700000001})" << '\n' << std::flush;
  profiler.update(true);
  EXPECT_THAT(profiler.verdicts()[0].details, HasSubstr("used 30%"));
  EXPECT_THAT(profiler.verdicts()[1].details, HasSubstr("100 steps"));
}

TEST(Profiler, StaysSmallOverDaysAndAHundredThousandSteps) {
  InventedJob job;
  job.add_samples(2 * 86'400 / 5, [](int at) { return Load{.cpu = 80.0 + at % 20}; }, 5);
  job.add_steps(100'000, [](int at) { return Times{.forward = 600.0 + at % 97, .backward = 1000}; });
  const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const size_t before = allocated();
  Profiler profiler(job.system(), job.framework(), {{"", "OverallFrameworkMetrics"}, {"", "ProfilerReport"}});
  profiler.update(true);
  EXPECT_LT(allocated(), before + 2'000'000);
  EXPECT_THAT(profiler.verdicts()[0].details, HasSubstr("100000 steps"));
  EXPECT_VERDICT(profiler.verdicts()[1], no_issues, "7 of its 11");
  EXPECT_LT(profiler.report_page({}).size(), 400'000);
}

}  // namespace
}  // namespace clary::debug::profiling
