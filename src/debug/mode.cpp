#include "debug/mode.h"

#include "base/error.h"
#include "base/unicode.h"

namespace clary::debug {

Mode mode_named(std::string_view name) {
  for (size_t index = 0; index < mode_names.size(); ++index) {
    if (fold_case(name.substr(name.rfind('.') + 1)) == fold_case(mode_names[index]))
      return static_cast<Mode>(index);
  }
  throw InputError("the mode {} is not TRAIN, EVAL, PREDICT or GLOBAL", name);
}

}  // namespace clary::debug
