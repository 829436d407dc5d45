#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace clary::serve::torchserve {

// The folder from which models may be registered.
class ModelStore {
 public:
  explicit ModelStore(const fs::path& folder);

  // A file or folder inside it. Anything else, such as a URL or a link that leads out, is a NamedError.
  fs::path resolve(const std::string& url) const;

  // The names of its archives and folders.
  std::vector<std::string> entries() const;

 private:
  fs::path folder_;
};

}  // namespace clary::serve::torchserve
