#include "cli/terminal.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/error.h"

namespace clary::cli {
namespace {

// In a terminal's columns, of which a Japanese or Korean letter takes two. fmt knows that when it pads.
size_t width_of(std::string_view text) {
  return 2 * text.size() - fmt::formatted_size("{:{}}", text, text.size());
}

}  // namespace

void print_line(std::string_view line) {
  if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size() || std::fputc('\n', stdout) == EOF) {
    throw Error("cannot write the output: {}", std::strerror(errno));
  }
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column + 1 < row.size(); ++column)
      widths[column] = std::max(widths[column], width_of(row[column]));
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line += printable(row[column]);
      if (column + 1 < row.size()) line.append(widths[column] - width_of(row[column]) + 2, ' ');
    }
    print_line(line);
  }
}

std::string printable(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // Colours are harmless, and common in logs.
    const size_t end = text.substr(i).starts_with("\x1b[") ? text.find_first_not_of("0123456789;", i + 2)
                                                           : std::string_view::npos;
    const bool is_colour = end != std::string_view::npos && text[end] == 'm';
    shown += (byte >= ' ' && byte != 0x7F) || byte == '\n' || byte == '\t' || is_colour
                 ? std::string(1, text[i])
                 : fmt::format("\\x{:02x}", byte);
  }
  return shown;
}

std::string url_of(const std::string& host, int port) {
  return fmt::format("http://{}:{}", host.find(':') == std::string::npos ? host : "[" + host + "]", port);
}

StopSignals::StopSignals() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  allow(false);
}

void StopSignals::allow(bool allowed) const {
  pthread_sigmask(allowed ? SIG_UNBLOCK : SIG_BLOCK, &signals_, nullptr);
}

void StopSignals::wait() const {
  int signal = 0;
  sigwait(&signals_, &signal);
  allow(true);
}

}  // namespace clary::cli
