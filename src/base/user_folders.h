#pragma once

#include <initializer_list>
#include <optional>
#include <string>

#include "base/files.h"

// Settings and folders that the environment names.
namespace clary {

// The first of them that is set and not empty.
std::optional<std::string> first_variable(std::initializer_list<const char*> names);

// With a leading ~ expanded.
fs::path path_variable(std::initializer_list<const char*> names, const fs::path& fallback);

fs::path home_folder();

// Where huggingface_hub keeps its token, and its models.
fs::path hub_home_folder();
fs::path hub_cache_folder();

}  // namespace clary
