#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

// Messages for the person running Clary. They go to standard error; results go to standard output.
namespace clary::log {

void write_line(std::string_view line);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write_line(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write_line("warning: " + fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace clary::log
