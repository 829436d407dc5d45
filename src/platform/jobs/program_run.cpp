#include "platform/jobs/program_run.h"

#include <poll.h>

#include <condition_variable>
#include <fstream>
#include <set>
#include <thread>

#include "base/machine.h"
#include "base/unicode.h"
#include "platform/debugging/job_debugger.h"
#include "platform/failure_reason.h"
#include "platform/jobs/artifacts.h"
#include "platform/jobs/container_contract.h"
#include "platform/jobs/host_setup.h"
#include "platform/jobs/job_metrics.h"
#include "platform/jobs/lifecycle.h"
#include "platform/jobs/mirror.h"
#include "platform/logs/process_log.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;

// The other hosts of a failed job have nothing worth a long wait.
constexpr double grace_after_failure = 10;

struct Host {
  ProcessLog log;
  int index;
  std::optional<Sandbox> sandbox;
  bool output_ended = false;
  bool ended = false;
};

std::string failure_file_of(const HostFiles& files) {
  const std::optional<fs::path> path = files.locate("/opt/ml/output/failure");
  if (!path || !fs::is_regular_file(*path)) return "";
  std::string text(4096, '\0');
  text.resize(std::ifstream(*path).read(text.data(), std::ssize(text)).gcount());
  return std::string(trim(to_valid_utf8(text)));
}

Outcome failure_of(const Host& host, const HostFiles& files, int exit_code) {
  std::string reason = failure_file_of(files);
  // The files that SDK v3's drivers write say only that the script failed.
  const auto mentions = [&](std::string_view text) { return reason.find(text) != std::string::npos; };
  if (reason.empty() || mentions("see CloudWatch logs") || mentions("/sm_drivers/"))
    reason = host.log.tail(quoted_output_bytes);
  return failure(
      fmt::format("AlgorithmError: {}{}{}", reason, reason.empty() ? "" : ", ", describe_exit(exit_code)));
}

class ProgramRun : public JobRun {
 public:
  ProgramRun(Platform& platform, Job job, int cores)
      : JobRun(platform, std::move(job), cores), metrics_(platform, job_.id, spec_) {
    for (int index = 0; index < spec_.instance_count; ++index) {
      hosts_.emplace_back(ProcessLog(platform.logs, spec_.kind.log_group(), stream_name(index),
                                     [this](const LogEvent& line) { metrics_.scan(line); }),
                          index);
    }
  }

  Outcome run() override {
    settings_ = read_settings(platform_.folder.settings_file());
    const Image image = identify_image(spec_.image, settings_);
    runs_script(spec_, image);
    const std::optional<PythonEnvironment> environment = prepare(image);
    const JobNetwork network(network_for(platform_.objects, spec_), spec_.instance_count);

    platform_.jobs.enter(job_.id, "Downloading", "Downloading input data");
    const JobContext context{platform_,
                             job_,
                             spec_,
                             image,
                             environment,
                             network,
                             std::clamp(cores_ / spec_.instance_count, 1, usable_cores())};
    JobDebugger debugger(context, hosts_[0].log);
    std::vector<SandboxPlan> plans;
    plans.reserve(hosts_.size());
    for (const Host& host : hosts_) {
      auto [plan, files] = prepare_host(context, host.index, [this] { cancel_if_asked(); });
      for (const MirroredFolder& folder : spec_.mirrors)
        mirrors_.emplace_back(platform_.objects, files, folder);
      plans.push_back(std::move(plan));
      files_.push_back(std::move(files));
    }

    debugger.furnish(plans[0], [this] { cancel_if_asked(); });
    std::vector<pid_t> roots(hosts_.size());
    for (Host& host : hosts_) roots[host.index] = host.sandbox.emplace(plans[host.index], network).id();
    debugger.start(roots);
    platform_.jobs.enter(job_.id, "Training",
                         !environment ? "Training in progress"
                                      : fmt::format("Training in progress. {}", environment->announcement()));
    Outcome outcome = watch();

    platform_.jobs.enter(job_.id, "Uploading", "Uploading the model and the output");
    // Each is tried whatever becomes of the others. The job's own failure is the better explanation.
    const auto report = [&](const std::optional<Outcome>& failed) {
      if (!failed) return;
      if (outcome.status != status::failed) outcome = *failed;
      outcome_of_failure([&] { hosts_[0].log.note(failed->message); });
    };
    const std::optional<Outcome> unstored = outcome_of_failure(
        [&] { store_artifacts(platform_.objects, spec_, files_, outcome.status == status::completed); });
    for (Mirror& mirror : mirrors_) report(outcome_of_failure([&] { mirror.upload(false, mirrors_); }));
    debugger.finish();
    if (unstored)
      report(failure(
          fmt::format("{}. The job's files are kept in {}", unstored->message, keep_unsaved().string())));
    return outcome;
  }

  void finish_logs() override {
    for (Host& host : hosts_) {
      host.sandbox.reset();
      host.log.finish();
    }
    metrics_.flush();
  }

 private:
  std::optional<PythonEnvironment> prepare(const Image& image) {
    std::optional<PythonEnvironment> environment;
    // The installers' output follows the line that says what was installed.
    std::string installing;
    bool announced = false;
    const auto on_output = [&](std::string_view output) {
      if (!std::exchange(announced, true))
        platform_.jobs.enter(job_.id, "Starting",
                             "Installing the image's Python environment, which later jobs reuse");
      installing += output;
      cancel_if_asked();
    };
    try {
      if (!image.built_in)
        environment = prepare_environment(image, platform_.folder.environments(), on_output);
    } catch (...) {
      hosts_[0].log.write(installing);
      throw;
    }
    if (spec_.kind == kinds::training_job)
      spec_.notes.insert(spec_.notes.begin(),
                         environment ? environment->announcement() : "Running the built-in algorithm.");
    for (Host& host : hosts_) {
      for (const std::string& note : spec_.notes) host.log.note(note);
    }
    hosts_[0].log.write(installing + "\n");
    hosts_[0].log.forget_tail();
    start_clock(environment ? environment->record : json::object());
    return environment;
  }

  // A rename needs no free space. The channels go, since storage has them.
  fs::path keep_unsaved() {
    for (const HostFiles& files : files_) {
      if (const std::optional<fs::path> channels = files.locate("/opt/ml/input/data")) remove_tree(*channels);
    }
    fs::path kept = unsaved_folder(platform_.folder, job_.id);
    fs::rename(platform_.folder.job(job_.id), kept);
    return kept;
  }

  // A failed copy is tried again, since the job's work is worth more than its mirror.
  void keep_mirroring(const std::stop_token& stop) {
    std::mutex unshared;
    std::unique_lock lock(unshared);
    std::set<std::string> reported;
    for (auto pause = 500ms;
         !mirrors_.empty() &&
         !std::condition_variable_any().wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });) {
      pause = 500ms;
      for (Mirror& mirror : mirrors_) {
        const std::optional<Outcome> failed = outcome_of_failure([&] { mirror.upload(true, mirrors_); });
        if (failed) pause = 10s;
        if (failed && reported.insert(failed->message).second)
          outcome_of_failure([&] { hosts_[0].log.note(failed->message); });
      }
    }
  }

  Outcome watch() {
    // On its own thread, so that a large checkpoint does not hold the log up.
    const std::jthread mirroring([this](const std::stop_token& stop) { keep_mirroring(stop); });
    std::optional<Outcome> outcome;
    Stopwatch stopping;
    double grace = 0;
    const auto begin_stopping = [&](Outcome reason, double seconds) {
      if (outcome) return;
      std::tie(outcome, grace, stopping) = std::tuple(std::move(reason), seconds, Stopwatch());
      for (Host& host : hosts_) host.sandbox->terminate();
    };
    for (Stopwatch since_flush; !std::ranges::all_of(hosts_, &Host::ended);) {
      read_output();
      if (std::optional<Outcome> reason = reason_to_stop())
        begin_stopping(std::move(*reason), settings_.stop_grace_seconds);
      for (Host& host : hosts_) {
        if (outcome && stopping.seconds() > grace) host.sandbox->kill();
        const std::optional<int> exit_code =
            host.output_ended && !host.ended ? host.sandbox->poll() : std::nullopt;
        if (!exit_code) continue;
        host.ended = true;
        if (*exit_code != 0)
          begin_stopping(failure_of(host, files_[host.index], *exit_code),
                         std::min(grace_after_failure, settings_.stop_grace_seconds));
      }
      if (since_flush.seconds() > 1) {
        metrics_.flush();
        since_flush = {};
      }
    }
    return outcome.value_or(Outcome{status::completed, "Completed", "Training job completed"});
  }

  void read_output() {
    std::vector<pollfd> sources;
    for (const Host& host : hosts_) {
      if (!host.ended) sources.push_back({host.sandbox->output(), POLLIN, 0});
    }
    poll(sources.data(), sources.size(), 50);
    ssize_t most = 0;
    for (Host& host : hosts_) {
      const ssize_t count = host.output_ended ? -1 : host.log.read_from(host.sandbox->output());
      host.output_ended = host.output_ended || count == 0;
      most = std::max(count, most);
    }
    // Letting lines gather costs far less than waking for each.
    if (most < 65536) std::this_thread::sleep_for(5ms);
  }

  Settings settings_;
  JobMetrics metrics_;
  std::deque<Host> hosts_;
  std::vector<HostFiles> files_;
  std::vector<Mirror> mirrors_;
};

}  // namespace

std::unique_ptr<JobRun> program_run(Platform& platform, Job job, int cores) {
  return std::make_unique<ProgramRun>(platform, std::move(job), cores);
}

}  // namespace clary::platform
