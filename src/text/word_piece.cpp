#include <algorithm>

#include "base/unicode.h"
#include "text/description.h"
#include "text/fields.h"
#include "text/subword_model.h"

namespace clary::text {
namespace {

// Takes the longest piece at each position. A word that cannot be spelt is one unknown token.
class WordPiece final : public SubwordModel {
 public:
  WordPiece(const json::object& options, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        unknown_id_(vocabulary.require(required<std::string>(options, "unk_token"), "unknown token")),
        continuation_mark_(required<std::string>(options, "continuing_subword_prefix")),
        max_word_characters_(required<int64_t>(options, "max_input_chars_per_word")) {
    for (int32_t id = 0; id < vocabulary.size(); ++id) {
      longest_piece_ = std::max(longest_piece_, vocabulary.piece(id).size());
    }
  }

  void encode(std::string_view text, std::span<const Range> words,
              std::vector<Subword>& subwords) const override {
    std::string marked = continuation_mark_;
    for (const Range word : words) {
      const size_t first = subwords.size();
      if (too_long(word.of(text)) || !spell(text, word, marked, subwords)) {
        subwords.resize(first);
        subwords.push_back({unknown_id_, word});
      }
    }
  }

  int32_t unknown_id() const override { return unknown_id_; }
  bool marks_subwords() const override { return !continuation_mark_.empty(); }

 private:
  bool too_long(std::string_view word) const {
    return std::ssize(word) > max_word_characters_ && count_code_points(word) > max_word_characters_;
  }

  // `marked` is working space that starts with the continuation mark.
  bool spell(std::string_view text, Range word, std::string& marked, std::vector<Subword>& subwords) const {
    for (Range rest = word; rest.size() > 0; rest.begin = subwords.back().range.end) {
      std::string_view candidate = rest.of(text).substr(0, longest_piece_);
      Range range{rest.begin, static_cast<uint32_t>(rest.begin + candidate.size())};
      if (rest.begin > word.begin) candidate = marked.erase(continuation_mark_.size()).append(candidate);
      int32_t id = no_id;
      for (; range.size() > 0; --range.end, candidate.remove_suffix(1)) {
        if (range.end < word.end && U8_IS_TRAIL(text[range.end])) continue;
        id = vocabulary_.find(candidate);
        if (id != no_id) break;
      }
      if (id == no_id) return false;
      subwords.push_back({id, range});
    }
    return true;
  }

  const Vocabulary& vocabulary_;
  int32_t unknown_id_;
  std::string continuation_mark_;
  int64_t max_word_characters_;
  size_t longest_piece_ = 0;
};

}  // namespace

std::unique_ptr<SubwordModel> make_word_piece(const Description& description, const Vocabulary& vocabulary) {
  return std::make_unique<WordPiece>(description.model, vocabulary);
}

}  // namespace clary::text
