#include "serve/torchserve/model_store.h"

#include <algorithm>

#include "serve/catalog.h"

namespace clary::serve::torchserve {

ModelStore::ModelStore(const fs::path& folder) {
  if (!fs::is_directory(folder)) throw InputError("the model store {} is not a folder", folder.string());
  folder_ = fs::canonical(folder);
}

fs::path ModelStore::resolve(const std::string& url) const {
  const auto refusal = [&](const char* why) {
    return NamedError(404, "ModelNotFoundException", fmt::format("{}: {}", why, url));
  };
  const fs::path path(url);
  if (url.find("://") != std::string::npos || path.is_absolute())
    throw refusal("Only the name of a model in the model store is allowed in url");
  if (std::ranges::count(path, fs::path("..")) > 0) throw refusal("Relative path is not allowed in url");
  std::error_code missing;
  const fs::path inside = fs::canonical(folder_ / path, missing).lexically_relative(folder_);
  if (missing || url.find('\0') != std::string::npos || inside == "." || *inside.begin() == "..")
    throw refusal("Model not found at");
  return folder_ / path;
}

std::vector<std::string> ModelStore::entries() const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') &&
        (entry.is_directory() || name.ends_with(".mar") || name.ends_with(".tar.gz")))
      names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace clary::serve::torchserve
