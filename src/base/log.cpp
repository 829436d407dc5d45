#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <memory>

namespace clary::log {

void write_line(std::string_view line) {
  static spdlog::logger logger = [] {
    spdlog::logger created("clary", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    // On a terminal a line first erases the progress bar that may stand in its place.
    created.set_pattern(isatty(STDERR_FILENO) ? "\r\x1b[K%v" : "%v");
    return created;
  }();
  logger.log(spdlog::level::info, spdlog::string_view_t(line.data(), line.size()));
}

}  // namespace clary::log
