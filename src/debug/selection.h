#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>

#include "debug/tensor.h"

struct pcre2_real_code_8;

namespace clary::debug {

// A regular expression as users write them for smdebug, whose own look ahead.
class NamePattern {
 public:
  // A bad one is an InputError.
  explicit NamePattern(std::string source);

  const std::string& source() const { return source_; }
  // False too if the search backtracks without end.
  bool is_found_in(const std::string& name) const;

 private:
  std::string source_;
  std::shared_ptr<pcre2_real_code_8> code_;
};

// The tensors that match any of these.
struct Selection {
  std::set<Role> roles;
  std::set<std::string> names;
  std::set<std::string> collections;
  std::vector<NamePattern> patterns;

  // Separated by commas, except within brackets.
  void add_patterns(const std::string& list);
  std::vector<std::string> pattern_texts() const;

  bool is_empty() const { return roles.empty() && names.empty() && collections.empty() && patterns.empty(); }
  bool matches(const std::string& name, Role role, std::span<const std::string> its_collections) const;
};

}  // namespace clary::debug
