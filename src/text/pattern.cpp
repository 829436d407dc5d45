#include "text/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "base/error.h"

namespace clary::text {
namespace {

std::string error_message(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

Pattern::Pattern(std::string_view source, Syntax syntax) {
  // In `tokenizers` patterns, ^ and $ match at every line.
  const uint32_t options =
      syntax == Syntax::literal ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  PCRE2_SIZE error_position = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(), PCRE2_UTF | options,
                            &error, &error_position, nullptr),
              pcre2_code_free);
  if (!code_) throw InputError("the pattern \"{}\" is not valid: {}", source, error_message(error));
  uint32_t matches_empty = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) throw InputError("the pattern \"{}\" can match an empty string", source);
  // Where this fails, matching falls back on the interpreter.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

void Pattern::find_all(std::string_view text, Range range, std::vector<Range>& matches) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const auto* subject = reinterpret_cast<PCRE2_SPTR>(text.data() + range.begin);
  const PCRE2_SIZE* found = pcre2_get_ovector_pointer(match.get());
  for (size_t position = 0; position < range.size(); position = found[1]) {
    const int status = pcre2_match(code_.get(), subject, range.size(), position,
                                   PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH) return;
    if (status < 0) throw InputError("the tokenizer's pattern fails on this text: {}", error_message(status));
    matches.push_back(
        {static_cast<uint32_t>(range.begin + found[0]), static_cast<uint32_t>(range.begin + found[1])});
  }
}

}  // namespace clary::text
