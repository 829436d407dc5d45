#pragma once

#include <string>
#include <string_view>

namespace clary::html {

// Any bytes as text, for an element or a quoted attribute.
std::string escape(std::string_view text);

}  // namespace clary::html
