#include "debug/profiler/python_dict.h"

#include <re2/re2.h>

#include "base/error.h"

namespace clary::debug::profiling {

std::map<std::string, std::string> parse_python_dict(const std::string& literal, const std::string& source) {
  static const RE2 item(
      R"re(\s*['"](\w+)['"]\s*:\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([\w.+-]+))\s*(?:,|$))re");
  std::map<std::string, std::string> values;
  re2::StringPiece rest;
  const bool has_braces = RE2::FullMatch(literal, R"((?s)\s*\{(.*?)\s*\}\s*)", &rest);
  for (std::string key, double_quoted, single_quoted, bare;
       RE2::Consume(&rest, item, &key, &double_quoted, &single_quoted, &bare);)
    values[key] = fmt::format("{}{}{}", double_quoted, single_quoted, bare);
  if (!has_braces || !rest.empty())
    throw InputError("{} must be a dict of numbers and strings, but is {:.200}", source, literal);
  return values;
}

}  // namespace clary::debug::profiling
