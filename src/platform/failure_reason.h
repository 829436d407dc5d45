#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace clary::platform {

// Room for a program's last lines, beside Clary's own words.
inline constexpr size_t quoted_output_bytes = 880;

// Valid UTF-8, within AWS's 1,024 characters.
std::string as_failure_reason(std::string_view text);

// Starts with ClientError if it is the user's to fix, and InternalServerError if not.
std::string failure_reason_of(const std::exception& error);

// "exit code: 137 (killed, ...)".
std::string describe_exit(int exit_code);

}  // namespace clary::platform
