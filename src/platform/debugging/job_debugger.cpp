#include "platform/debugging/job_debugger.h"

#include <fcntl.h>

#include <algorithm>

#include "debug/profiler/profiler.h"
#include "debug/trial_writer.h"
#include "platform/debugging/custom_rule.h"
#include "platform/failure_reason.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;

constexpr const char* sandboxed_traces = "/opt/ml/output/profiler";
constexpr const char* sandboxed_settings = "/run/clary/capture.json";
// For rules to catch up once the job has ended.
constexpr double most_lag_seconds = 600;

debug::Verdict fault(std::string details) { return {debug::Verdict::Status::not_judged, std::move(details)}; }

Location other_trial_of(Platform& platform, const RuleSpec& rule) {
  if (!rule.other_trials.empty()) return rule.other_trials[0];
  const Job other = platform.jobs.get(kinds::training_job, rule.config.parameters.at("other_trial_0"));
  return parse_job_spec(kinds::training_job, other.request).debugging.tensors_output;
}

}  // namespace

JobDebugger::JobDebugger(const JobContext& job, ProcessLog& log)
    : job_(job),
      spec_(job.spec.debugging),
      log_(log),
      folder_(job.platform.folder.job(job.job.id) / "debugger"),
      settings_(spec_.settings()) {
  for (const std::string& note : check_debug_spec(spec_)) log.note(note);
  for (const RuleSpec& rule : spec_.rules) {
    RuleRun& run = rules_.emplace_back(job.platform, job.job, rule);
    if (!rule.source) built_in_.push_back(&run);
  }
}

JobDebugger::~JobDebugger() { abandoned_.request_stop(); }

void JobDebugger::surviving(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    const std::scoped_lock lock(mutex_);
    try {
      if (faults_.insert(error.what()).second)
        log_.note(fmt::format("The debugger met a fault: {}", error.what()));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The disk is full, which the job will report.
    }
  }
}

void JobDebugger::mirror(const fs::path& folder, const Location& destination) {
  fs::create_directories(folder);
  if (!job_.platform.objects.has_bucket(destination.bucket)) return;
  // A deleted job of the same name may have left steps, which readers would mix with this one's.
  remove_folder(job_.platform.objects, destination);
  mirrors_.emplace_back(
      job_.platform.objects, HostFiles({{"/files", folder}}),
      MirroredFolder{.local_path = "/files", .destination = destination, .skips_hidden = true});
}

void JobDebugger::furnish(SandboxPlan& plan, const Heartbeat& heartbeat) {
  const auto inside = [](const Location& folder, const char* part) {
    return Location{folder.bucket, folder.key + part};
  };
  if (spec_.profiler) mirror(folder_ / "system", inside(spec_.profiler_output, "system/"));
  if (!spec_.hook) return;
  mirror(folder_ / "tensors", spec_.tensors_output);
  plan.mounts.push_back({folder_ / "tensors", spec_.local_path, true});
  // For a script that makes smdebug's own hook.
  json::object hook = *spec_.hook;
  hook["LocalPath"] = spec_.local_path.string();
  write_scratch_file(plan.folder / "ml/input/config/debughookconfig.json", to_json(hook));
  if (!spec_.captures) return;

  fs::create_directories(folder_ / "traces");
  if (spec_.profiler) mirror(folder_ / "traces/framework", inside(spec_.profiler_output, "framework/"));
  debug::Settings seen = settings_;
  seen.tensors = spec_.local_path;
  seen.traces = sandboxed_traces;
  for (const MirroredFolder& folder : job_.spec.mirrors)
    seen.tensorboard = folder.is_checkpoints ? seen.tensorboard : folder.local_path;
  debug::write_settings(seen, folder_ / "capture.json");
  plan.mounts.insert(plan.mounts.end(), {{folder_ / "traces", sandboxed_traces, true},
                                         {folder_ / "capture.json", sandboxed_settings}});
  plan.launch.variables[debug::settings_variable] = sandboxed_settings;
  plan.launch.variables[debug::program_variable] = sandboxed_clary;

  for (size_t index = 0; index < built_in_.size(); ++index) {
    const RuleSpec& rule = built_in_[index]->spec;
    const fs::path own = folder_ / fmt::format("rule-{}", index);
    if (rule.config.rule == debug::report_rule)
      mirror(settings_.reports.emplace_back(own), inside(rule.output, "profiler-output/"));
    if (!rule.config.parameters.contains("other_trial_0")) continue;
    settings_.rules[index].parameters["other_trial_0"] = own;
    try {
      download_trial(job_.platform.objects, other_trial_of(job_.platform, rule), own, heartbeat);
    } catch (const Error& error) {
      built_in_[index]->conclude(fault(fmt::format("The other run could not be read: {}", error.what())));
    }
  }
}

void JobDebugger::start(const std::vector<pid_t>& roots) {
  const JobSpec& job = job_.spec;
  settings_.tensors = folder_ / "tensors";
  settings_.traces = folder_ / "traces";
  settings_.samples = folder_ / "system";
  settings_.name = job.name;
  settings_.facts = {{"Image", job.image},
                     {"Instances", fmt::format("{} x {}", job.instance_count, job.instance_type)}};
  if (job_.environment) settings_.facts.emplace_back("Environment", job_.environment->summary);
  for (const pid_t root : roots)
    settings_.hosts.push_back(
        {host_name(static_cast<int>(settings_.hosts.size())), root, job_.cores_per_host});
  const auto in_background = [this](std::function<void()> work) {
    ++unfinished_;
    threads_.emplace_back([this, work = std::move(work)] {
      surviving(work);
      --unfinished_;
    });
  };
  if (spec_.profiler || !built_in_.empty())
    in_background([this] { follow_monitor(folder_ / "monitor.json"); });
  for (RuleRun& rule : rules_) {
    if (rule.spec.source)
      in_background([this, &rule, scratch = folder_ / fmt::format("custom-{}", threads_.size())] {
        follow_custom_rule(rule, scratch);
      });
  }
  if (mirrors_.empty()) return;
  uploading_.emplace([this] {
    const Stopwatch taken;
    upload(true);
    // Many files take longer to look through, and so are looked at less often.
    return std::clamp<Loop::Pause>(Loop::Pause(std::lround(20e6 * taken.seconds())), 1s, 20s);
  });
}

// In a process of its own, because it parses what the job wrote.
void JobDebugger::follow_monitor(const fs::path& settings_file) {
  debug::write_settings(settings_, settings_file);
  std::string unfinished;
  std::string complaint;
  const int exit_code = run(
      {.arguments = {own_executable(), "monitor", settings_file},
       .descriptors = {{0, lifeline_.reader.get()}}},
      [&](std::string_view output) {
        if (abandoned_.stop_requested())
          throw Error("the rules were still running {} s after the job ended", most_lag_seconds);
        unfinished += output;
        for (size_t end = 0; (end = unfinished.find('\n')) != std::string::npos;
             unfinished.erase(0, end + 1)) {
          surviving([&] {
            if (!unfinished.starts_with('{')) throw Error("{}", complaint = unfinished.substr(0, end));
            const json::value verdict = parse_json(unfinished.substr(0, end), "a verdict");
            built_in_.at(verdict.at("index").to_number<size_t>())->conclude(debug::parse_verdict(verdict));
          });
        }
      });
  for (RuleRun* rule : built_in_)
    rule->conclude(
        fault(fmt::format("The rules' process ended with {}. {}", describe_exit(exit_code), complaint)));
}

void JobDebugger::follow_custom_rule(RuleRun& rule, const fs::path& scratch) {
  try {
    rule.conclude(run_custom_rule(job_, rule, folder_ / "tensors", scratch, [this] {
      if (abandoned_.stop_requested())
        throw Error("it was still running {} s after the job ended", most_lag_seconds);
    }));
  } catch (const std::exception& error) {
    rule.log.note(error.what());
    rule.conclude(fault(fmt::format("The rule could not run: {}", error.what())));
  }
}

void JobDebugger::upload(bool job_is_running) {
  for (Mirror& one : mirrors_) surviving([&] { one.upload(job_is_running); });
}

void JobDebugger::finish() {
  uploading_.reset();
  lifeline_.writer = Descriptor();
  // Readers take the marker to mean that they have everything, so it is stored last.
  upload(false);
  for (const char* part : {"tensors", "system", "traces/framework"}) {
    const Descriptor parent(open((folder_ / part).c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    const Descriptor marker(
        openat(parent.get(), debug::end_marker_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  }
  for (const Stopwatch waiting; unfinished_ > 0 && waiting.seconds() < most_lag_seconds;)
    std::this_thread::sleep_for(2ms);
  abandoned_.request_stop();
  threads_.clear();
  upload(false);
}

}  // namespace clary::platform
