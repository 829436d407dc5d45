#pragma once

#include <array>
#include <string_view>

namespace clary::debug {

enum class Mode { train, eval, predict, global };

// As smdebug spells them.
inline constexpr std::array<std::string_view, 4> mode_names{"TRAIN", "EVAL", "PREDICT", "GLOBAL"};

inline std::string_view name_of(Mode mode) { return mode_names.at(static_cast<size_t>(mode)); }

// In any case, with or without "ModeKeys."; an InputError if there is none.
Mode mode_named(std::string_view name);

}  // namespace clary::debug
