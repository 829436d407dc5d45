#include "platform/environments/version.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>

namespace clary::platform {

Version parse_version(std::string_view text) {
  static const RE2 part(R"((\d{1,6})\.?)");
  Version version;
  re2::StringPiece rest(text.data(), text.size());
  for (int number = 0; RE2::Consume(&rest, part, &number);) version.push_back(number);
  return version;
}

std::string format_version(const Version& version) { return fmt::format("{}", fmt::join(version, ".")); }

bool satisfies(const Version& actual, const Version& wanted) {
  return std::ranges::mismatch(wanted, actual).in1 == wanted.end();
}

std::vector<int> distance_from(const Version& wanted, const Version& actual) {
  const auto release = [](Version version) {
    version.resize(2);
    return version[0] * 100 + version[1];
  };
  std::vector<int> distance{satisfies(actual, wanted) ? -1 : std::abs(release(actual) - release(wanted))};
  for (const int number : actual) distance.push_back(-number);
  return distance;
}

}  // namespace clary::platform
