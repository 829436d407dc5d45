#include <dlfcn.h>
#include <unistd.h>

#include <thread>

#include "base/process.h"
#include "debug/profiler/python_dict.h"
#include "debug/profiler/sampler.h"
#include "debug/profiler/statistics.h"
#include "debug/profiler_job.h"
#include "support/errors.h"
#include "support/properties.h"

namespace clary::debug::profiling {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::chrono_literals;

constexpr Microseconds second = 1'000'000;
constexpr Microseconds origin = InventedJob::start_second * second;

json::object config_with(const char* name, const char* literal) {
  return {{"ProfilingParameters", json::object{{name, literal}}}};
}

std::vector<json::object> events_in(const fs::path& folder, std::string_view suffix, const char* category) {
  std::vector<json::object> events;
  for (const fs::path& file : files_under(folder)) {
    if (!file.string().ends_with(suffix)) continue;
    const json::value trace = parse_json(read_file(file), "trace");
    for (const json::value& event : trace.as_array()) {
      if (json_member<std::string>(event.as_object(), "cat") == category) events.push_back(event.as_object());
    }
  }
  return events;
}

// Of ten that last a second each.
std::vector<int> timed_steps(const json::object& config) {
  const TemporaryDirectory folder;
  Timeline timeline(folder.path(), config);
  std::vector<int> timed;
  for (int step = 0; step < 10; ++step) {
    if (timeline.begin_step(Mode::train, step, origin + step * second)) timed.push_back(step);
  }
  return timed;
}

TEST(Timeline, TimesOperatorsInTheRangeThatTheSdkSends) {
  const auto detailed = [](const char* literal) {
    return timed_steps(config_with("DetailedProfilingConfig", literal));
  };
  EXPECT_THAT(timed_steps({}), ElementsAre());
  EXPECT_THAT(detailed(R"({"StartStep": 5, "NumSteps": 2, })"), ElementsAre(5, 6));
  EXPECT_THAT(detailed(R"({"StartTimeInSecSinceEpoch": 1700000003, "Duration": 1.5, })"), ElementsAre(3, 4));
  EXPECT_THAT(detailed(R"({"StartTimeInSecSinceEpoch": 1700000003, })"), ElementsAre(3));
  EXPECT_THAT(detailed(R"({"DurationInSeconds": 2})"), ElementsAre(0, 1));
  EXPECT_THAT(timed_steps(config_with("DataloaderProfilingConfig",
                                      R"({"StartStep": 7, "NumSteps": 1, "MetricsRegex": ".*{1,2}", })")),
              ElementsAre(7));
}

TEST(Timeline, RefusesAConfigThatItCannotHonour) {
  const auto error = [](const json::object& config) {
    return input_error_of([&] { check_profiler_config(config); });
  };
  EXPECT_EQ(error({{"ProfilingIntervalInMilliseconds", 100}, {"DisableProfiler", false}}), "(no error)");
  EXPECT_EQ(error(config_with("CPUProfilingDuration", "3600")), "(no error)");
  EXPECT_EQ(error(config_with("SMPFileRotationSecs", "600")), "(no error)");
  EXPECT_THAT(error({{"ProfilingIntervalInMilliseconds", 300}}), HasSubstr("is 300"));
  EXPECT_THAT(error(config_with("DetailedProfilingConfig", "5")), HasSubstr("must be a dict"));
  EXPECT_THAT(error(config_with("DetailedProfilingConfig", "{'NumSteps': 0}")), HasSubstr("above 0"));
  EXPECT_THAT(error(config_with("DetailedProfilingConfig", "{'NumSteps': 1, 'Duration': 1}")),
              HasSubstr("not both"));
  EXPECT_THAT(error(config_with("Detailed", "{}")), HasSubstr("Detailed is not one"));
}

TEST(Timeline, WritesWholeTracesSoonAndThenOnceAMinute) {
  const TemporaryDirectory folder;
  {
    Timeline timeline(folder.path(), {});
    for (int step = 0; step < 3600; ++step) {
      timeline.begin_step(Mode::train, step, origin + step * second);
      timeline.add_phase(Phase::forward, origin + step * second, 300);
      if (step == 2) {
        EXPECT_EQ(events_in(folder.path(), "", "step").size(), 2);
      }
    }
  }
  const std::vector<fs::path> files = files_under(folder.path());
  EXPECT_THAT(files.size(), testing::AllOf(testing::Gt(60), testing::Lt(90)));
  EXPECT_EQ(files[0], folder.path() / fmt::format("pevents/2023111422/{}_{}-algo-1_pythontimeline.json",
                                                  origin, getpid()));
  const std::vector<json::object> steps = events_in(folder.path(), "pythontimeline.json", "step");
  ASSERT_EQ(steps.size(), 3600);
  EXPECT_EQ(steps[7].at("name"), "Step:ModeKeys.TRAIN");
  EXPECT_EQ(steps[7].at("ts"), 7 * second);
  EXPECT_EQ(steps[7].at("dur"), second);
  EXPECT_EQ(steps.back().at("dur"), 300);
}

TEST(Timeline, KeepsOperatorsInACappedTraceWithTheirPhases) {
  const InventedJob job;
  {
    Timeline timeline(job.framework(),
                      config_with("DetailedProfilingConfig", "{'StartStep': 1, 'NumSteps': 1}"));
    for (int step = 0; step < 3; ++step) {
      timeline.begin_step(Mode::train, step, origin + step * second);
      timeline.add_phase(Phase::forward, origin + step * second, 300);
    }
    timeline.add_operator({"<gemm \"\xFF\">", origin + second, 5e5, 5e5, -1});
    for (int call = 0; call < 120'000; ++call) timeline.add_operator({"add", origin + second + call, 1, 0.5});
  }
  EXPECT_EQ(events_in(job.framework(), "model_timeline.json", "phase").size(), 1);
  Profiler profiler(job.system(), job.framework(), {});
  profiler.update(true);
  const std::string page = profiler.report_page({});
  EXPECT_NE(page.find("&#60;gemm &#34;�&#34;&#62;</td><td>100.0%</td><td>500 ms"), std::string::npos);
  EXPECT_NE(page.find("add</td><td>100.0%</td><td>50 ms</td><td>100 ms</td><td>99999<"), std::string::npos);
}

TEST(Timeline, OutlivesAFolderThatCannotBeWritten) {
  const TemporaryDirectory folder;
  write_file(folder.path() / "file", "");
  EXPECT_NO_THROW(Timeline(folder.path() / "file", {}).begin_step(Mode::train, 0, origin));
}

// By name and dimension, the values of each sample.
std::map<std::string, std::vector<double>> metrics_in(const fs::path& folder) {
  std::map<std::string, std::vector<double>> metrics;
  for (const fs::path& path : files_under(folder)) {
    EXPECT_THAT(path.string(), testing::MatchesRegex(".*/incremental/[0-9]{10}/[0-9]{10}.algo-1.json"));
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      const json::object metric = parse_json(line, "line").as_object();
      metrics[*json_member<std::string>(metric, "Name") + " " +
              *json_member<std::string>(metric, "Dimension")]
          .push_back(*json_member<double>(metric, "Value"));
    }
  }
  return metrics;
}

TEST(Sampler, CountsChildrenThatComeAndGoBetweenSamplesAndNoOtherProcess) {
  const TemporaryDirectory folder, other_folder;
  const fs::path times = other_folder.path() / "times";
  Process idle({{"sleep", "60"}});
  Process busy({{"bash", "-c",
                 "sleep 0.1; TIMEFORMAT='%U %S'; { time for i in {1..10}; do (for ((j = 0; j < 20000; j++)); "
                 "do :; done); "
                 "done; } 2>$0.new; mv $0.new $0; exec sleep 60",
                 times}});
  Sampler sampler(folder.path(), {{"algo-1", busy.id(), 2}});
  Sampler idle_sampler(other_folder.path() / "idle", {{"algo-1", idle.id(), 2}});
  std::vector<double> intervals;
  Microseconds last = now_in_microseconds();
  for (bool is_done = false; !is_done;) {
    is_done = fs::exists(times);
    std::this_thread::sleep_for(100ms);
    const Microseconds now = now_in_microseconds();
    sampler.sample();
    intervals.push_back(static_cast<double>(now - std::exchange(last, now)) / 1e6);
  }
  auto metrics = metrics_in(folder.path());
  double user = 0, system = 0, seen = 0;
  std::ifstream(times) >> user >> system;
  for (size_t index = 0; index < intervals.size(); ++index)
    seen += metrics["cpu CPUUtilization"].at(index) / 100 * 2 * intervals[index];
  EXPECT_NEAR(seen, user + system, 0.05 + 0.1 * user);
  EXPECT_THAT(metrics["MemoryUsedBytes Bytes"].front(), testing::AllOf(testing::Gt(1e4), testing::Lt(2e7)));
  idle_sampler.sample();
  EXPECT_LT(metrics_in(other_folder.path() / "idle")["cpu CPUUtilization"].at(0), 3);

  busy.signal(SIGKILL);
  busy.wait();
  std::this_thread::sleep_for(20ms);
  sampler.sample();
  EXPECT_EQ(metrics_in(folder.path())["cpu CPUUtilization"].size(), intervals.size());
}

TEST(Sampler, ReadsGpusFromAMockOfNvml) {
  const TemporaryDirectory folder;
  const fs::path source = folder.path() / "nvml.c", library = folder.path() / "nvml.so";
  write_file(source, R"(
    int nvmlInit_v2(void) { return 0; }
    int nvmlShutdown(void) { return 0; }
    int nvmlDeviceGetCount_v2(unsigned* count) { *count = 2; return 0; }
    int nvmlDeviceGetHandleByIndex_v2(unsigned index, long* device) { *device = index + 1; return 0; }
    int nvmlDeviceGetUtilizationRates(long device, unsigned* use) { use[0] = 40 * device; use[1] = 7; return 0; }
    int nvmlDeviceGetMemoryInfo(long device, unsigned long long* bytes) {
      bytes[0] = 8ULL << 30; bytes[2] = device << 30; bytes[1] = bytes[0] - bytes[2]; return 0;
    })");
  output_of({{"cc", "-shared", "-fPIC", "-Wl,-soname,libnvidia-ml.so.1", source, "-o", library}});
  // A library that is already loaded answers to its name.
  const std::unique_ptr<void, int (*)(void*)> loaded(dlopen(library.c_str(), RTLD_NOW), dlclose);
  ASSERT_TRUE(loaded);
  Sampler sampler(folder.path() / "system", {{"algo-1", getpid(), 1}});
  std::this_thread::sleep_for(20ms);
  sampler.sample();
  auto metrics = metrics_in(folder.path() / "system");
  EXPECT_THAT(metrics["gpu0 GPUUtilization"], ElementsAre(40));
  EXPECT_THAT(metrics["gpu1 GPUUtilization"], ElementsAre(80));
  EXPECT_THAT(metrics["gpu1 GPUMemoryUtilization"], ElementsAre(25));
  Profiler profiler(folder.path() / "system", folder.path() / "framework", {});
  profiler.update(false);
  EXPECT_NE(profiler.report_page({}).find("GPU 1 memory</td><td>25%"), std::string::npos);
}

using Spans = std::vector<std::pair<uint8_t, uint8_t>>;

RC_GTEST_PROP(TimelineOperators, NeverPartlyOverlap, (const Spans& spans)) {
  const TemporaryDirectory folder;
  {
    Timeline timeline(folder.path(), {});
    timeline.begin_step(Mode::train, 0, origin);
    for (const auto& [start, tenths] : spans) timeline.add_operator({"add", origin + start, tenths / 10.0});
  }
  const std::vector<json::object> events = events_in(folder.path(), "model_timeline.json", "operator");
  RC_ASSERT(events.size() == spans.size());
  std::vector<double> open_ends;
  for (const json::object& event : events) {
    const double start = *json_member<double>(event, "ts"), end = start + *json_member<double>(event, "dur");
    std::erase_if(open_ends, [&](double open_end) { return open_end <= start; });
    RC_ASSERT(end >= start && (open_ends.empty() || end <= open_ends.back()));
    open_ends.push_back(end);
  }
}

RC_GTEST_PROP(PythonDict, ReadsWhatPythonPrints, (const std::map<uint8_t, int>& items, bool has_last_comma)) {
  std::map<std::string, std::string> expected;
  std::string literal;
  for (const auto& [key, value] : items) {
    expected[fmt::format("key_{}", key)] = std::to_string(value);
    literal += fmt::format("{0}'key_{1}': {2}{3}{2}", literal.empty() ? "" : ", ", key,
                           value % 2 == 0 ? "\"" : "", value);
  }
  RC_ASSERT(parse_python_dict("{" + literal + (has_last_comma && !items.empty() ? ", }" : "}"), "dict") ==
            expected);
}

RC_GTEST_PROP(Distribution, IsWithinOnePercentOfTheExactQuantile,
              (const std::vector<uint16_t>& numbers, uint8_t rank)) {
  Distribution distribution;
  for (const uint16_t number : numbers) distribution.add(number);
  const double exact = quantile({numbers.begin(), numbers.end()}, rank / 255.0);
  RC_ASSERT(std::abs(distribution.quantile(rank / 255.0) - exact) <= exact / 100);
}

}  // namespace
}  // namespace clary::debug::profiling
