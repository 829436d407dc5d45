#pragma once

#include "serve/load_options.h"

namespace clary::cli {

// `python` is an interpreter or its environment's folder, or empty for the PATH's. Requirements, if there is
// a file of them, are installed in a throw-away environment over it. What `on_wait` throws cancels that.
serve::Interpreter prepare_interpreter(const std::string& python, const fs::path& requirements,
                                       const std::function<void()>& on_wait);

}  // namespace clary::cli
