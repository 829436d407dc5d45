#include "platform/jobs/reconciler.h"

#include <algorithm>

#include "base/error.h"
#include "platform/jobs/lifecycle.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;

fs::path lock_of(const DataFolder& folder, int64_t id) { return folder.job(id).replace_extension(".lock"); }

}  // namespace

Reconciler::Reconciler(Platform& platform, Ledger& ledger)
    : platform_(platform),
      ledger_(ledger),
      settings_(read_settings(platform.folder.settings_file())),
      // A long queue takes longer to read, and so is read less often.
      loop_([this] { return reconcile() ? 50ms + 100us * std::ssize(instances_) : 60s; }),
      collector_(
          [this] {
            platform_.objects.collect_garbage();
            return 1h;
          },
          1h) {}

void Reconciler::refresh_settings() {
  try {
    settings_ = read_settings(platform_.folder.settings_file());
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
    // The job that starts next fails with the message.
  }
}

Resources Reconciler::reservation_of(const JobSummary& job) {
  if (!instances_.contains(job.id)) {
    const JobSpec spec = parse_job_spec(job.kind, platform_.jobs.get(job.kind, job.name).request);
    instances_[job.id] = {spec.instance_type, spec.instance_count};
    refresh_settings();
  }
  return reservation_for(instances_[job.id].first, instances_[job.id].second, settings_);
}

bool Reconciler::reconcile() {
  supervisors_.remove_if([](Process& supervisor) { return supervisor.poll().has_value(); });
  const std::vector<JobSummary> active = platform_.jobs.active();
  std::erase_if(instances_, [&](const auto& entry) {
    return !std::ranges::binary_search(active, entry.first, {}, &JobSummary::id);
  });
  std::vector<Resources> running;
  std::vector<Resources> waiting;
  std::vector<const JobSummary*> queue;
  for (const JobSummary& job : active) {
    const fs::path lock = lock_of(platform_.folder, job.id);
    const bool was_launched = fs::exists(lock);
    if (was_launched && !lock_file(lock, false)) {
      running.push_back(reservation_of(job));
    } else if (job.claimed || (was_launched && launched_.contains(job.id))) {
      // If the supervisor ended the job since the list was read, this changes nothing.
      end_job(platform_, job.id,
              failure("InternalServerError: the job's supervisor was killed, or the machine restarted"));
    } else {
      waiting.push_back(reservation_of(job));
      queue.push_back(&job);
    }
  }
  remove_leftovers(active);
  for (const size_t index : ledger_.admit_jobs(capacity_of(settings_), running, waiting))
    launch(*queue[index], waiting[index]);
  return !active.empty() || !supervisors_.empty();
}

void Reconciler::launch(const JobSummary& job, Resources reservation) {
  platform_.folder.reserve_space();
  launched_.insert(job.id);
  try {
    // Taken here and handed down, so that there is no moment when a starting job looks abandoned.
    const Descriptor lock = lock_file(lock_of(platform_.folder, job.id), true);
    supervisors_.emplace_back(Command{
        .arguments = {own_executable(), "supervise", platform_.folder.path(), std::string(job.kind.id),
                      job.name, std::to_string(job.id), std::to_string(reservation.cores)},
        .folder = "/",
        .descriptors = {{3, lock.get()}},
        .detached = true});
  } catch (const Error& error) {
    end_job(platform_, job.id, failure(fmt::format("InternalServerError: {}", error.what())));
  }
}

void Reconciler::remove_leftovers(const std::vector<JobSummary>& active) {
  for (const fs::directory_entry& entry : fs::directory_iterator(platform_.folder.jobs())) {
    const int64_t id = std::atoll(entry.path().stem().c_str());
    if (entry.path().extension() != ".lock" || std::ranges::binary_search(active, id, {}, &JobSummary::id) ||
        !lock_file(entry, false))
      continue;
    remove_tree(platform_.folder.job(id));
    fs::remove(entry);
    launched_.erase(id);
  }
}

}  // namespace clary::platform
