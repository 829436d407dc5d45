#include "debug/capture.h"

namespace clary::debug {

std::unique_ptr<Capture> Capture::begin(const Settings& settings, std::span<const RuleConfig> quiet_rules,
                                        std::function<void(const Step&)> on_step) {
  Descriptor lock;
  if (!settings.tensors.empty()) {
    fs::create_directories(settings.tensors);
    lock = lock_file(settings.tensors / capture_lock_name, false);
    if (!lock) return nullptr;
  }
  return std::unique_ptr<Capture>(
      new Capture(std::move(lock), settings, Plan(settings, quiet_rules), std::move(on_step)));
}

Capture::Capture(Descriptor lock, const Settings& settings, Plan plan,
                 std::function<void(const Step&)> on_step)
    : recorder(settings, std::move(plan), std::move(on_step)), lock_(std::move(lock)) {
  if (settings.traces.empty()) return;
  fs::create_directories(settings.traces);
  progress_file_ = settings.progress_file();
  if (settings.profiler) timeline.emplace(settings.framework(), *settings.profiler);
}

bool Capture::begin_step(Mode mode, Microseconds start) {
  const int64_t mode_step = recorder.begin_step(mode);
  if (!progress_file_.empty() && (!since_progress_ || since_progress_->seconds() > 0.5)) {
    write_scratch_file(progress_file_, std::to_string(start));
    since_progress_.emplace();
  }
  return timeline && timeline->begin_step(mode, mode_step, start);
}

}  // namespace clary::debug
