#include "text/normal_forms.h"

#include <unicode/normalizer2.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "text/characters.h"

namespace clary::text {
namespace {

const icu::Normalizer2& icu_tables(bool compatibility) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* tables =
      compatibility ? icu::Normalizer2::getNFKCInstance(status) : icu::Normalizer2::getNFCInstance(status);
  if (U_FAILURE(status)) throw Error("ICU has no normalization data: {}", u_errorName(status));
  return *tables;
}

int combining_class(const icu::Normalizer2& tables, const Edit& edit) {
  const int value = tables.getCombiningClass(edit.character);
  return value != 0 && has_normalization_data(edit.character) ? value : 0;
}

std::vector<Edit> decompose(const icu::Normalizer2& tables, std::string_view text) {
  std::vector<Edit> edits;
  edits.reserve(text.size());
  icu::UnicodeString parts;
  for (uint32_t position = 0; position < text.size();) {
    const char32_t character = next_character(text, position);
    if (character < 0x80 || !tables.getDecomposition(character, parts) ||
        !has_normalization_data(character)) {
      edits.push_back({character, 1});
      continue;
    }
    for (int32_t index = 0; index < parts.length(); index = parts.moveIndex32(index, 1)) {
      edits.push_back({static_cast<char32_t>(parts.char32At(index)), index == 0});
    }
  }
  return edits;
}

void order_marks(const icu::Normalizer2& tables, std::vector<Edit>& edits) {
  const auto class_of = [&](const Edit& edit) { return combining_class(tables, edit); };
  for (auto run = edits.begin(); run != edits.end();) {
    const auto starter = std::ranges::find(run, edits.end(), 0, class_of);
    if (!std::ranges::is_sorted(run, starter, {}, class_of)) {
      std::multimap<int, Edit> by_class;
      for (const Edit& mark : std::span(run, starter)) by_class.emplace(class_of(mark), mark);
      for (const auto& entry : by_class) *run++ = entry.second;
    }
    run = starter == edits.end() ? starter : starter + 1;
  }
}

void compose(const icu::Normalizer2& tables, std::vector<Edit>& edits) {
  size_t kept = 0;
  Edit* starter = nullptr;
  for (const Edit edit : edits) {
    const int own_class = combining_class(tables, edit);
    if (starter && (starter == &edits[kept - 1] || combining_class(tables, edits[kept - 1]) < own_class)) {
      const UChar32 composed = tables.composePair(starter->character, edit.character);
      if (composed >= 0 && has_normalization_data(composed)) {
        *starter = {static_cast<char32_t>(composed), starter->consumed + edit.consumed};
        continue;
      }
    }
    if (own_class == 0) starter = &edits[kept];
    edits[kept++] = edit;
  }
  edits.resize(kept);
}

}  // namespace

void normalize(AlignedText& text, NormalForm form) {
  if (std::ranges::all_of(text.bytes, [](char byte) { return U8_IS_SINGLE(byte); })) return;
  const icu::Normalizer2& tables = icu_tables(form == NormalForm::nfkd || form == NormalForm::nfkc);
  std::vector<Edit> edits = decompose(tables, text.bytes);
  order_marks(tables, edits);
  if (form == NormalForm::nfc || form == NormalForm::nfkc) compose(tables, edits);
  text.apply(edits);
}

}  // namespace clary::text
