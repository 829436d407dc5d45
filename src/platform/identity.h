#pragma once

#include <string>
#include <string_view>

namespace clary::platform {

// The one account that a server has, and the region that `clary env` names. Any region is accepted.
inline constexpr std::string_view account_id = "000000000000";
inline constexpr std::string_view region = "us-east-1";
inline constexpr std::string_view role_name = "Clary";

struct Keys {
  std::string access_key;
  std::string secret_key;
};

}  // namespace clary::platform
