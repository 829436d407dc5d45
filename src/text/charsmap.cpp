#include "text/charsmap.h"

#include <unicode/ubrk.h>
#include <unicode/uchar.h>
#include <unicode/utext.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/unicode.h"

namespace clary::text {
namespace {

// `tokenizers` looks up a longer grapheme cluster one character at a time.
constexpr size_t max_cluster_bytes = 5;

// The fields of a trie unit, in the darts-clone format.
constexpr uint32_t value_flag = 1U << 31;
bool has_leaf(uint32_t unit) { return (unit & 0x100) != 0; }
uint32_t label(uint32_t unit) { return unit & (value_flag | 0xFF); }
uint32_t child_offset(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) != 0 ? 8 : 0); }

bool may_have_clusters(std::string_view text) {
  for (uint32_t position = 0; position < text.size();) {
    const char32_t character = next_character(text, position);
    if (character < 0x80 && character != '\r') continue;
    const int kind = u_getIntPropertyValue(character, UCHAR_GRAPHEME_CLUSTER_BREAK);
    if (kind != U_GCB_OTHER && kind != U_GCB_CONTROL && kind != U_GCB_LV && kind != U_GCB_LVT) return true;
  }
  return false;
}

template <class Visit>
void for_each_cluster(std::string_view text, const Visit& visit) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUTextPointer source(utext_openUTF8(nullptr, text.data(), text.size(), &status));
  const icu::LocalUBreakIteratorPointer breaks(ubrk_open(UBRK_CHARACTER, "", nullptr, 0, &status));
  if (U_SUCCESS(status)) ubrk_setUText(breaks.getAlias(), source.getAlias(), &status);
  if (U_FAILURE(status)) throw Error("ICU cannot find grapheme clusters: {}", u_errorName(status));
  for (int32_t begin = 0, end = 0; (end = ubrk_next(breaks.getAlias())) != UBRK_DONE; begin = end) {
    visit(text.substr(begin, end - begin));
  }
}

}  // namespace

Charsmap::Charsmap(std::string_view blob) {
  uint32_t trie_bytes = 0;
  if (blob.size() >= sizeof trie_bytes) std::memcpy(&trie_bytes, blob.data(), sizeof trie_bytes);
  if (trie_bytes == 0 || trie_bytes % sizeof(uint32_t) != 0 || trie_bytes > blob.size() - sizeof trie_bytes) {
    throw InputError("the precompiled charsmap is cut short or damaged");
  }
  trie_.resize(trie_bytes / sizeof(uint32_t));
  std::memcpy(trie_.data(), blob.data() + sizeof trie_bytes, trie_bytes);
  replacements_ = blob.substr(sizeof trie_bytes + trie_bytes);
  require_utf8(replacements_, "the precompiled charsmap");

  for (size_t node = 0; node < trie_.size(); ++node) {
    if ((trie_[node] & value_flag) != 0 || !has_leaf(trie_[node])) continue;
    const size_t leaf = node ^ child_offset(trie_[node]);
    const size_t start = leaf < trie_.size() ? trie_[leaf] & ~value_flag : replacements_.size();
    if (start >= replacements_.size() || U8_IS_TRAIL(replacements_[start])) {
      throw InputError("a rule of the precompiled charsmap points outside it");
    }
  }
  for (char byte = ' '; byte <= '~'; ++byte) inert_[byte] = !replacement_for_shortest_prefix({&byte, 1});
}

std::optional<std::string_view> Charsmap::replacement_for_shortest_prefix(std::string_view key) const {
  size_t node = child_offset(trie_[0]);
  for (const uint8_t byte : key) {
    node ^= byte;
    if (byte == 0 || node >= trie_.size() || label(trie_[node]) != byte) break;
    const uint32_t unit = trie_[node];
    node ^= child_offset(unit);
    if (has_leaf(unit)) return replacements_.c_str() + (trie_[node] & ~value_flag);
  }
  return std::nullopt;
}

bool Charsmap::replace(std::string_view part, std::vector<Edit>& edits) const {
  const std::optional<std::string_view> replacement = replacement_for_shortest_prefix(part);
  if (!replacement) return false;
  int unconsumed = count_code_points(part);
  for (uint32_t position = 0; position < replacement->size();) {
    edits.push_back({next_character(*replacement, position), unconsumed > 0});
    unconsumed -= edits.back().consumed;
  }
  // A removal at the very start is not counted, so later offsets lag. They do in `tokenizers` too.
  if (!edits.empty()) edits.back().consumed += unconsumed;
  return true;
}

void Charsmap::replace_each_character(std::string_view text, std::vector<Edit>& edits) const {
  for (Range range; range.end < text.size(); range.begin = range.end) {
    const char32_t character = next_character(text, range.end);
    if (!replace(range.of(text), edits)) edits.push_back({character, 1});
  }
}

void Charsmap::operator()(AlignedText& text) const {
  if (std::ranges::all_of(text.bytes, [this](uint8_t byte) { return inert_[byte]; })) return;
  std::vector<Edit> edits;
  edits.reserve(text.size());
  if (may_have_clusters(text.bytes)) {
    for_each_cluster(text.bytes, [&](std::string_view cluster) {
      if (cluster.size() > max_cluster_bytes || !replace(cluster, edits))
        replace_each_character(cluster, edits);
    });
  } else {
    replace_each_character(text.bytes, edits);
  }
  text.apply(edits);
}

}  // namespace clary::text
