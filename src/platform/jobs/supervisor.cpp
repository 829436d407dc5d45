#include "platform/jobs/supervisor.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <fstream>
#include <future>

#include "base/archive.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/progress.h"
#include "base/unicode.h"
#include "platform/jobs/container_contract.h"
#include "platform/jobs/host_setup.h"
#include "platform/jobs/job_log.h"
#include "platform/jobs/lifecycle.h"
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

struct Host {
  HostLog log;
  fs::path folder;
  std::optional<Sandbox> sandbox;
  bool output_ended = false;
  bool ended = false;
};

std::string failure_file_of(const Host& host) {
  const fs::path path = host.folder / "ml/output/failure";
  if (!is_folder_within(path.parent_path(), host.folder) || !fs::is_regular_file(fs::symlink_status(path)))
    return "";
  std::string text(4 * reason_bytes, '\0');
  text.resize(std::ifstream(path).read(text.data(), std::ssize(text)).gcount());
  return std::string(trim(to_valid_utf8(text)));
}

Outcome failure_of(const Host& host, int exit_code) {
  std::string reason = failure_file_of(host);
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
          platform.folder.job(job_.id) / host_name(index));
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
    for (int index = 0; index < spec_.instance_count; ++index)
      plans.push_back(prepare_host(context, index, mirrors_, [this] { cancel_if_asked(); }));

    for (int index = 0; index < spec_.instance_count; ++index)
      hosts_[index].sandbox.emplace(plans[index], network);
    platform_.jobs.enter(job_.id, "Training",
                         !environment ? "Training in progress"
                                      : fmt::format("Training in progress. {}", describe(*environment)));
    const Outcome outcome = watch_while_mirroring();

    platform_.jobs.enter(job_.id, "Uploading", "Uploading the model and the output");
    try {
      upload(outcome);
    } catch (const Error&) {
      // The job's own failure is the better explanation.
      if (outcome.status != status::failed) throw;
    }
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
    } catch (const Error&) {
      hosts_[0].log.write(installing);
      throw;
    }
    for (Host& host : hosts_)
      host.log.note("[clary] " + (environment ? describe(*environment) : "Running the built-in algorithm."));
    platform_.jobs.mark_started(job_.id, environment ? environment->record : json::object());
    running_.emplace();
    return environment;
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

  // Copying has its own thread, so that a large checkpoint does not hold the log up.
  Outcome watch_while_mirroring() {
    std::packaged_task<void(std::stop_token)> mirror_all([this](const std::stop_token& stop) {
      std::mutex unshared;
      std::unique_lock lock(unshared);
      while (!mirrors_.empty() && !std::condition_variable_any().wait_for(
                                      lock, stop, 500ms, [&] { return stop.stop_requested(); })) {
        for (Mirror& mirror : mirrors_) mirror.upload(true);
      }
    });
    std::future<void> mirroring = mirror_all.get_future();
    const std::jthread thread(std::move(mirror_all));
    return watch(mirroring);
  }

  Outcome watch(std::future<void>& mirroring) {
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
          begin_stopping(failure_of(host, *exit_code),
                         std::min(grace_after_failure, settings_.stop_grace_seconds));
      }
      if (mirroring.valid() && mirroring.wait_for(0s) == std::future_status::ready) mirroring.get();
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

  void upload(const Outcome& outcome) {
    for (Mirror& mirror : mirrors_) mirror.upload(false);
    for (const auto& [part, name] : {std::pair("model", "model"), {"output/data", "output"}}) {
      const Location destination{spec_.output.bucket, spec_.output.key + "output/" + name};
      std::vector<fs::path> folders;
      for (const Host& host : hosts_) {
        const fs::path folder = host.folder / "ml" / part;
        if (!is_folder_within(folder, host.folder) || fs::is_empty(folder)) continue;
        folders.push_back(fs::canonical(folder));
        if (!spec_.compresses_output)
          Mirror(platform_.objects, host.folder, folders.back(), {destination.bucket, destination.key + "/"},
                 false)
              .upload(false);
      }
      // Deploying needs the model's archive, even an empty one.
      const bool is_expected = outcome.status == status::completed && std::string_view(name) == "model";
      if (!spec_.compresses_output || (folders.empty() && !is_expected)) continue;
      platform_.objects.write({destination.bucket, destination.key + ".tar.gz"},
                              [&](const ObjectStore::Sink& sink) { pack_archive(folders, sink); });
    }
  }

  Platform& platform_;
  Job job_;
  JobSpec spec_;
  int cores_;
  Settings settings_;
  JobMetrics metrics_;
  std::deque<Host> hosts_;
  std::vector<Mirror> mirrors_;
  // Building an environment does not count toward the job's time.
  std::optional<Stopwatch> running_;
  Stopwatch since_last_check_;
  std::vector<char> block_ = std::vector<char>(1 << 20);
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
