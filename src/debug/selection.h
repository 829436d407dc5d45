#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>

#include "debug/tensor.h"

namespace re2 {
class RE2;
}

namespace clary::debug {

// The tensors that match any of these.
struct Selection {
  std::set<Role> roles;
  std::set<std::string> names;
  std::set<std::string> collections;
  // Each may match any part of a name.
  std::vector<std::shared_ptr<const re2::RE2>> patterns;

  // A bad one is an InputError.
  void add_pattern(const std::string& pattern);
  // Separated by commas, except within brackets.
  void add_patterns(const std::string& list);
  std::vector<std::string> pattern_texts() const;

  bool is_empty() const { return roles.empty() && names.empty() && collections.empty() && patterns.empty(); }
  bool matches(const std::string& name, Role role, std::span<const std::string> its_collections) const;
};

}  // namespace clary::debug
