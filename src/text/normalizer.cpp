#include "text/normalizer.h"

#include <unicode/uchar.h>

#include "base/base64.h"
#include "text/characters.h"
#include "text/charsmap.h"
#include "text/fields.h"
#include "text/normal_forms.h"
#include "text/pattern.h"
#include "text/unsupported.h"

namespace clary::text {
namespace {

using Step = Normalizer::Step;

void emit_lowercase(char32_t character, const auto& emit) {
  if (character < 0x80)
    return emit(character >= 'A' && character <= 'Z' ? character + ('a' - 'A') : character);
  emit(u_tolower(character));
  // The one capital whose lower case is two characters.
  if (character == U'\u0130') emit(U'\u0307');
}

void lowercase(AlignedText& text) {
  text.rewrite_characters([](char32_t character, const auto& emit) { emit_lowercase(character, emit); });
}

void strip_marks(AlignedText& text) {
  text.rewrite_characters([](char32_t character, const auto& emit) {
    if (!is_mark(character)) emit(character);
  });
}

Step bert_normalizer(const json::object& options) {
  const bool clean = flag(options, "clean_text", true);
  const bool separate_han = flag(options, "handle_chinese_chars", true);
  const bool lower = flag(options, "lowercase", true);
  const bool strip_accents = flag(options, "strip_accents", lower);
  return [=](AlignedText& text) {
    text.rewrite_characters([&](char32_t character, const auto& emit) {
      if (clean && (is_control(character) || character == U'\uFFFD')) return;
      const bool separate = separate_han && is_han_ideograph(character);
      if (separate) emit(' ');
      emit(clean && is_space(character) ? U' ' : character);
      if (separate) emit(' ');
    });
    if (strip_accents) normalize(text, NormalForm::nfd);
    if (!strip_accents && !lower) return;
    text.rewrite_characters([&](char32_t character, const auto& emit) {
      if (strip_accents && is_nonspacing_mark(character)) return;
      lower ? emit_lowercase(character, emit) : emit(character);
    });
  };
}

Step normal_form(NormalForm form) {
  return [form](AlignedText& text) { normalize(text, form); };
}

Step strip(const json::object& options) {
  return [left = required<bool>(options, "strip_left"),
          right = required<bool>(options, "strip_right")](AlignedText& text) {
    Range kept{0, text.size()};
    if (left) kept.begin = after_leading_space(text.bytes, kept);
    if (right) kept.end = before_trailing_space(text.bytes, kept);
    text = text.slice(kept);
  };
}

Step replace(const json::object& options) {
  const json::object& source = object_member(options, "pattern");
  const std::optional<std::string> literal = json_member<std::string>(source, "String");
  return [pattern = literal ? Pattern(*literal, Pattern::Syntax::literal)
                            : Pattern(required<std::string>(source, "Regex")),
          content = required<std::string>(options, "content")](AlignedText& text) {
    std::vector<Range> matches;
    pattern.find_all(text.bytes, {0, text.size()}, matches);
    if (matches.empty()) return;
    AlignedText result;
    uint32_t copied = 0;
    for (const Range match : matches) {
      result.append(text, {copied, match.begin});
      result.append(content, text.origins[match.end - 1]);
      copied = match.end;
    }
    result.append(text, {copied, text.size()});
    text = std::move(result);
  };
}

Step make_step(const json::object& options) {
  const auto type = required<std::string>(options, "type");
  if (type == "BertNormalizer") return bert_normalizer(options);
  if (type == "Lowercase") return lowercase;
  if (type == "StripAccents") return strip_marks;
  if (type == "NFD") return normal_form(NormalForm::nfd);
  if (type == "NFKD") return normal_form(NormalForm::nfkd);
  if (type == "NFC") return normal_form(NormalForm::nfc);
  if (type == "NFKC") return normal_form(NormalForm::nfkc);
  if (type == "Strip") return strip(options);
  if (type == "Replace") return replace(options);
  if (type == "Precompiled") {
    return Charsmap(
        decode_base64(required<std::string>(options, "precompiled_charsmap"), "the precompiled charsmap"));
  }
  throw UnsupportedTokenizer("the normalizer {} is not supported", type);
}

}  // namespace

Normalizer::Normalizer(std::span<const json::object> steps) {
  for (const json::object& options : steps) steps_.push_back(make_step(options));
}

void Normalizer::operator()(AlignedText& text) const {
  for (const Step& step : steps_) step(text);
}

}  // namespace clary::text
