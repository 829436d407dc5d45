#include "console/passes.h"

#include <fmt/core.h>

#include <charconv>

#include "base/hash.h"

namespace clary::console {

std::string make_pass(const platform::Keys& keys, std::string_view purpose, Milliseconds until) {
  return fmt::format(
      "{}.{}", until,
      to_hex(hmac(HashKind::sha256, keys.secret_key, fmt::format("console {} {}", until, purpose))));
}

bool allows(const platform::Keys& keys, std::string_view pass, std::string_view purpose, Milliseconds now) {
  Milliseconds until = 0;
  std::from_chars(pass.begin(), pass.end(), until);
  return now < until && equal_in_constant_time(pass, make_pass(keys, purpose, until));
}

std::string sign_in_link(const platform::Keys& keys, const std::string& endpoint) {
  // After the #, it is in no request line and no Referer.
  return fmt::format("{}{}#sign-in={}", endpoint, root_path,
                     make_pass(keys, "sign-in", now_in_milliseconds() + 3'600'000));
}

}  // namespace clary::console
