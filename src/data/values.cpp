#include "data/values.h"

#include <unicode/normalizer2.h>

#include <charconv>

#include "base/error.h"
#include "base/unicode.h"

namespace clary::data {

std::string comparable(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (U_FAILURE(status)) throw Error("ICU has no normalization data: {}", u_errorName(status));
  std::string folded;
  return normalizer->normalize(icu::UnicodeString::fromUTF8(trim(text)), status)
      .findAndReplace(u"−", u"-")
      .toUTF8String(folded);
}

std::optional<double> parse_number(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  const auto is_digit = [text](size_t i) { return i < text.size() && text[i] >= '0' && text[i] <= '9'; };
  if (!is_digit(0) || (text[0] == '0' && is_digit(1))) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value >= 0x1p53) return std::nullopt;
  return is_negative && value != 0 ? -value : value;
}

}  // namespace clary::data
