#pragma once

#include <map>
#include <string>

namespace clary::debug::profiling {

// A flat dict as Python or the SageMaker SDK prints it, with the values as text. Anything else is an
// InputError that starts with `source`.
std::map<std::string, std::string> parse_python_dict(const std::string& literal, const std::string& source);

}  // namespace clary::debug::profiling
