#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace clary::data {

// The form in which labels and names are compared: trimmed, and without differences of case, width (Ａ and A)
// or Unicode composition.
std::string comparable(std::string_view text);

// A decimal number such as -1, +1, 0.5 or 1e3. Codes (007, or more digits than a double keeps) are not.
std::optional<double> parse_number(std::string_view text);

}  // namespace clary::data
