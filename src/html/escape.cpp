#include "html/escape.h"

#include <fmt/core.h>

#include "base/unicode.h"

namespace clary::html {

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char byte : to_valid_utf8(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(byte) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", static_cast<int>(byte)) : std::string(1, byte);
  }
  return escaped;
}

}  // namespace clary::html
