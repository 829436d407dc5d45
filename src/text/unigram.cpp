#include <algorithm>
#include <bit>

#include "text/description.h"
#include "text/fields.h"
#include "text/subword_model.h"
#include "text/unsupported.h"

namespace clary::text {
namespace {

// How much less likely than the rarest piece an unknown character is, as in SentencePiece.
constexpr double unknown_penalty = 10;

// A Bloom filter of the strings that some longer piece starts with. It ends a search as early as a
// trie would, in a fraction of the memory and loading time.
class PrefixFilter {
 public:
  explicit PrefixFilter(const Vocabulary& vocabulary)
      : hash_bits_(std::bit_width(16 * static_cast<uint64_t>(vocabulary.size()))),
        seen_(size_t{1} << hash_bits_) {
    for (int32_t id = 0; id < vocabulary.size(); ++id) {
      const std::string_view piece = vocabulary.piece(id);
      uint64_t hash = 0;
      for (uint32_t position = 0; position < piece.size();) {
        hash = extend(hash, next_character(piece, position));
        if (position < piece.size()) seen_[slot(hash)] = true;
      }
    }
  }

  // The hash of the empty string is 0.
  static uint64_t extend(uint64_t hash, char32_t character) {
    return (std::rotl(hash, 29) + character + 1) * 0x9E3779B97F4A7C15;
  }
  bool may_continue(uint64_t hash) const { return seen_[slot(hash)]; }

 private:
  size_t slot(uint64_t hash) const { return hash >> (64 - hash_bits_); }

  int hash_bits_;
  std::vector<bool> seen_;
};

// Finds the spelling with the highest sum of scores, by the Viterbi algorithm.
class Unigram final : public SubwordModel {
 public:
  Unigram(const Description& description, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), scores_(description.scores), prefixes_(vocabulary) {
    if (flag(description.model, "byte_fallback", false))
      throw UnsupportedTokenizer("Unigram with byte_fallback is not supported");
    if (std::ssize(scores_) != vocabulary.size()) throw InputError("Unigram needs a score for each piece");
    const auto unknown_id = required<int64_t>(description.model, "unk_id");
    if (unknown_id < 0 || unknown_id >= vocabulary.size()) {
      throw InputError("unk_id {} is outside the vocabulary of {} pieces", unknown_id, vocabulary.size());
    }
    unknown_id_ = unknown_id;
    unknown_score_ = std::ranges::min(scores_) - unknown_penalty;
  }

  void encode(std::string_view text, std::span<const Range> words,
              std::vector<Subword>& subwords) const override {
    std::vector<Path> best;
    for (const Range word : words) {
      find_best_paths(word.of(text), best);
      const size_t first = subwords.size();
      for (uint32_t end = word.size(); end > 0; end = best[end].last_begin) {
        const Subword subword{best[end].last_id, {word.begin + best[end].last_begin, word.begin + end}};
        if (subword.id == unknown_id_ && subwords.size() > first && subwords.back().id == unknown_id_) {
          subwords.back().range.begin = subword.range.begin;
        } else {
          subwords.push_back(subword);
        }
      }
      std::reverse(subwords.begin() + first, subwords.end());
    }
  }

  int32_t unknown_id() const override { return unknown_id_; }

 private:
  // A spelling of the start of a word.
  struct Path {
    double score = 0;
    int32_t last_id = no_id;
    uint32_t last_begin = 0;
  };

  // best[n] becomes the best spelling of the first n bytes.
  void find_best_paths(std::string_view word, std::vector<Path>& best) const {
    best.assign(word.size() + 1, {});
    const auto offer = [&](Range range, int32_t id, double score) {
      const Path path{best[range.begin].score + score, id, range.begin};
      if (best[range.end].last_id == no_id || path.score > best[range.end].score) best[range.end] = path;
    };
    for (uint32_t begin = 0; begin < word.size(); next_character(word, begin)) {
      Range range{begin, begin};
      uint64_t hash = 0;
      do {
        const bool single = range.size() == 0;
        hash = PrefixFilter::extend(hash, next_character(word, range.end));
        const int32_t id = vocabulary_.find(range.of(word));
        if (id != no_id) {
          offer(range, id, scores_[id]);
        } else if (single) {
          offer(range, unknown_id_, unknown_score_);
        }
      } while (range.end < word.size() && prefixes_.may_continue(hash));
    }
  }

  const Vocabulary& vocabulary_;
  std::vector<double> scores_;
  PrefixFilter prefixes_;
  int32_t unknown_id_ = no_id;
  double unknown_score_ = 0;
};

}  // namespace

std::unique_ptr<SubwordModel> make_unigram(const Description& description, const Vocabulary& vocabulary) {
  return std::make_unique<Unigram>(description, vocabulary);
}

}  // namespace clary::text
