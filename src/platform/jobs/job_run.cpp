#include "platform/jobs/job_run.h"

#include <atomic>

#include "platform/failure_reason.h"
#include "platform/jobs/lifecycle.h"

namespace clary::platform {
namespace {

std::atomic<bool> told_to_exit;

struct Cancelled {
  Outcome outcome;
};

}  // namespace

std::optional<Outcome> outcome_of_failure(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Cancelled& cancelled) {
    return cancelled.outcome;
  } catch (const std::exception& error) {
    return failure(failure_reason_of(error));
  }
}

void JobRun::interrupt() { told_to_exit = true; }

std::string JobRun::stream_name(int host) const {
  return fmt::format("{}/{}-{}", spec_.name, host_name(host), job_.created / 1000);
}

void JobRun::start_clock(const json::object& environment) {
  platform_.jobs.mark_started(job_.id, environment);
  running_.emplace();
}

std::optional<Outcome> JobRun::reason_to_stop() {
  if (since_last_check_.seconds() < 0.05) return std::nullopt;
  since_last_check_ = {};
  if (platform_.jobs.stop_requested(job_.id))
    return Outcome{status::stopped, "Stopped", "The job was stopped"};
  if (told_to_exit)
    return failure("InternalServerError: the job was interrupted, as happens when the machine shuts down");
  if (running_ && running_->seconds() > static_cast<double>(spec_.max_seconds))
    return Outcome{status::stopped, "MaxRuntimeExceeded", "The job's runtime exceeded MaxRuntimeInSeconds"};
  return std::nullopt;
}

void JobRun::cancel_if_asked() {
  if (std::optional<Outcome> outcome = reason_to_stop()) throw Cancelled{std::move(*outcome)};
}

}  // namespace clary::platform
