#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "text/aligned_text.h"

struct pcre2_real_code_8;

namespace clary::text {

// A regular expression over valid UTF-8. Thread-safe.
class Pattern {
 public:
  enum class Syntax { regex, literal };

  // One that is malformed or can match an empty string is an InputError.
  explicit Pattern(std::string_view source, Syntax syntax = Syntax::regex);

  // Appends the matches inside `range`, which is searched as if it were the whole text.
  void find_all(std::string_view text, Range range, std::vector<Range>& matches) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace clary::text
