#pragma once

#include "base/json.h"
#include "base/process.h"

namespace clary::platform {

// Asks an interpreter about itself. An InputError if it is not a working Python 3.
//   record    {"python": version, "packages": {name: version}}, and "conda" for a conda prefix
//   python    its real entry point, behind any shim
//   folders   all that it reads, which may overlap
//   layout    base: the program behind all links;  library: "python3.11";  sites: package folders;
//             programs: folders for PATH;  scripts: those that start it;  pip: where pip is, or null
json::object inspect_interpreter(const fs::path& python, const Variables& variables);

}  // namespace clary::platform
