#include "platform/jobs/supervisor.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <fstream>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/machine.h"
#include "base/progress.h"
#include "base/unicode.h"
#include "platform/jobs/artifacts.h"
#include "platform/jobs/container_contract.h"
#include "platform/jobs/host_setup.h"
#include "platform/jobs/job_log.h"
#include "platform/jobs/lifecycle.h"
#include "platform/jobs/mirror.h"
#include "platform/service_error.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;

constexpr size_t reason_bytes = 960;
// The other hosts of a failed job have nothing worth a long wait.
constexpr double grace_after_failure = 10;

std::atomic<bool> told_to_exit;

// Thrown to abandon a job's preparation.
struct Cancelled {
  Outcome outcome;
};

template <class Action>
std::optional<Outcome> outcome_of_failure(const Action& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Cancelled& cancelled) {
    return cancelled.outcome;
  } catch (const InputError& error) {
    const auto* refusal = dynamic_cast<const ServiceError*>(&error);
    return failure(fmt::format(
        "{}: {}", refusal != nullptr && refusal->status >= 500 ? "InternalServerError" : "ClientError",
        error.what()));
  } catch (const std::exception& error) {
    return failure(fmt::format("InternalServerError: {}", error.what()));
  }
}

struct Host {
  HostLog log;
  int index;
  std::optional<Sandbox> sandbox;
  bool output_ended = false;
  bool ended = false;
};

std::string failure_file_of(const HostFiles& files) {
  const std::optional<fs::path> path = files.locate("/opt/ml/output/failure");
  if (!path || !fs::is_regular_file(*path)) return "";
  std::string text(4 * reason_bytes, '\0');
  text.resize(std::ifstream(*path).read(text.data(), std::ssize(text)).gcount());
  return std::string(trim(to_valid_utf8(text)));
}

Outcome failure_of(const Host& host, const HostFiles& files, int exit_code) {
  std::string reason = failure_file_of(files);
  // The files that SDK v3's drivers write say only that the script failed.
  const auto mentions = [&](std::string_view text) { return reason.find(text) != std::string::npos; };
  if (reason.empty() || mentions("see CloudWatch logs") || mentions("/sm_drivers/"))
    reason = host.log.tail(reason_bytes - 80);
  return failure(fmt::format("AlgorithmError: {}{}exit code: {}{}", reason, reason.empty() ? "" : ", ",
                             exit_code,
                             exit_code == 128 + SIGKILL ? " (killed, as happens when memory runs out)" : ""));
}

class Supervisor {
 public:
  Supervisor(Platform& platform, Job job, int cores)
      : platform_(platform),
        job_(std::move(job)),
        spec_(parse_job_spec(job_.request)),
        cores_(cores),
        metrics_(platform, job_.id, spec_) {
    for (int index = 0; index < spec_.instance_count; ++index) {
      hosts_.emplace_back(
          HostLog(platform, fmt::format("{}/{}-{}", spec_.name, host_name(index), job_.created / 1000),
                  metrics_),
          index);
    }
  }

  Outcome run() {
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
    std::vector<SandboxPlan> plans;
    plans.reserve(hosts_.size());
    for (const Host& host : hosts_) {
      auto [plan, files] = prepare_host(context, host.index, [this] { cancel_if_asked(); });
      for (const MirroredFolder& folder : spec_.mirrors)
        mirrors_.emplace_back(platform_.objects, files, folder);
      plans.push_back(std::move(plan));
      files_.push_back(std::move(files));
    }

    for (Host& host : hosts_) host.sandbox.emplace(plans[host.index], network);
    platform_.jobs.enter(job_.id, "Training",
                         !environment ? "Training in progress"
                                      : fmt::format("Training in progress. {}", describe(*environment)));
    Outcome outcome = watch();

    platform_.jobs.enter(job_.id, "Uploading", "Uploading the model and the output");
    // Each is tried whatever becomes of the others. The job's own failure is the better explanation.
    const auto report = [&](const std::optional<Outcome>& failed) {
      if (!failed) return;
      if (outcome.status != status::failed) outcome = *failed;
      outcome_of_failure([&] { hosts_[0].log.note("[clary] " + failed->message); });
    };
    const std::optional<Outcome> unstored = outcome_of_failure(
        [&] { store_artifacts(platform_.objects, spec_, files_, outcome.status == status::completed); });
    for (Mirror& mirror : mirrors_) report(outcome_of_failure([&] { mirror.upload(false, mirrors_); }));
    if (unstored)
      report(failure(
          fmt::format("{}. The job's files are kept in {}", unstored->message, keep_unsaved().string())));
    return outcome;
  }

  // Clients stop reading at the first final status, so all is stored before that.
  void finish_logs() {
    for (Host& host : hosts_) {
      host.sandbox.reset();
      host.log.finish();
    }
    metrics_.flush();
  }

 private:
  static std::string describe(const PythonEnvironment& environment) {
    return environment.substitution.empty() ? fmt::format("Running on {}.", environment.summary)
                                            : environment.substitution;
  }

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
    for (Host& host : hosts_)
      host.log.note("[clary] " + (environment ? describe(*environment) : "Running the built-in algorithm."));
    hosts_[0].log.write(installing + "\n");
    hosts_[0].log.forget_tail();
    platform_.jobs.mark_started(job_.id, environment ? environment->record : json::object());
    running_.emplace();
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

  std::optional<Outcome> reason_to_stop() {
    if (since_last_check_.seconds() < 0.05) return std::nullopt;
    since_last_check_ = {};
    if (platform_.jobs.stop_requested(job_.id))
      return Outcome{status::stopped, "Stopped", "Training job stopped"};
    if (told_to_exit)
      return failure("InternalServerError: the job was interrupted, as happens when the machine shuts down");
    if (running_ && running_->seconds() > static_cast<double>(spec_.max_seconds)) {
      return Outcome{status::stopped, "MaxRuntimeExceeded",
                     "Training job runtime exceeded MaxRuntimeInSeconds"};
    }
    return std::nullopt;
  }

  void cancel_if_asked() {
    if (std::optional<Outcome> outcome = reason_to_stop()) throw Cancelled{std::move(*outcome)};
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
          outcome_of_failure([&] { hosts_[0].log.note("[clary] " + failed->message); });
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
    size_t most = 0;
    for (Host& host : hosts_) {
      const ssize_t count =
          host.output_ended ? -1 : read(host.sandbox->output(), block_.data(), block_.size());
      host.output_ended = host.output_ended || count == 0;
      if (count >= 0) host.log.write(count == 0 ? "\n" : std::string_view(block_.data(), count));
      most = std::max<ssize_t>(count, most);
    }
    // Letting lines gather costs far less than waking for each.
    if (most < block_.size() / 16) std::this_thread::sleep_for(5ms);
  }

  Platform& platform_;
  Job job_;
  JobSpec spec_;
  int cores_;
  Settings settings_;
  JobMetrics metrics_;
  std::deque<Host> hosts_;
  std::vector<HostFiles> files_;
  std::vector<Mirror> mirrors_;
  // Building an environment does not count toward the job's time.
  std::optional<Stopwatch> running_;
  Stopwatch since_last_check_;
  std::vector<char> block_ = std::vector<char>(1 << 20);
};

}  // namespace

void supervise(Platform& platform, const std::string& job_name, int64_t job_id, int cores) {
  std::signal(SIGTERM, [](int) { told_to_exit = true; });
  std::optional<Supervisor> supervisor;
  std::optional<Outcome> outcome;
  const std::optional<Outcome> failed = outcome_of_failure([&] {
    if (!platform.jobs.claim(job_id)) return;
    outcome = supervisor.emplace(platform, platform.jobs.get(job_name), cores).run();
  });
  if (failed) outcome = failed;
  if (!outcome) return;
  const std::optional<Outcome> unlogged = outcome_of_failure([&] {
    if (supervisor) supervisor->finish_logs();
  });
  end_job(platform, job_id, unlogged && outcome->status != status::failed ? *unlogged : *outcome);
}

}  // namespace clary::platform
