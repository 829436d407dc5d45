#include "base/user_folders.h"

#include <cstdlib>

namespace clary {

std::optional<std::string> first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return std::nullopt;
}

fs::path path_variable(std::initializer_list<const char*> names, const fs::path& fallback) {
  const std::string path = first_variable(names).value_or(fallback);
  if (!path.starts_with("~/")) return path;
  return home_folder() / path.substr(2);
}

fs::path home_folder() { return first_variable({"HOME"}).value_or("."); }

fs::path hub_home_folder() {
  return path_variable({"HF_HOME"}, path_variable({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
}

fs::path hub_cache_folder() {
  return path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hub_home_folder() / "hub");
}

}  // namespace clary
