#pragma once

namespace clary::platform {

inline constexpr const char* object_tables = R"(
)";

}  // namespace clary::platform
