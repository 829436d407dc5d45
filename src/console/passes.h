#pragma once

#include <string>
#include <string_view>

#include "base/time.h"
#include "platform/identity.h"

namespace clary::console {

inline constexpr std::string_view root_path = "/_console/";

// A pass allows one thing until some time. It is signed with the server's secret, so none is stored, and new
// keys end them all.
std::string make_pass(const platform::Keys& keys, std::string_view purpose, Milliseconds until);
bool allows(const platform::Keys& keys, std::string_view pass, std::string_view purpose, Milliseconds now);

// Good for an hour, since it may be left in a log.
std::string sign_in_link(const platform::Keys& keys, const std::string& endpoint);

}  // namespace clary::console
