#include "platform/loop.h"

#include <utility>

#include "base/log.h"

namespace clary::platform {

Loop::Loop(std::function<Pause()> step, Pause after_failure)
    : thread_([this, step = std::move(step), after_failure](const std::stop_token& stop) {
        for (std::string last_failure; !stop.stop_requested();) {
          Pause pause = after_failure;
          try {
            pause = step();
            last_failure.clear();
          } catch (const std::exception& error) {
            if (std::exchange(last_failure, error.what()) != error.what()) log::warning("{}", error.what());
          }
          std::unique_lock lock(mutex_);
          woken_.wait_for(lock, stop, pause, [this] { return std::exchange(has_news_, false); });
        }
      }) {}

void Loop::wake() {
  const std::scoped_lock lock(mutex_);
  has_news_ = true;
  woken_.notify_one();
}

}  // namespace clary::platform
