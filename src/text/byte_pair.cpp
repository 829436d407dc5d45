#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include "text/description.h"
#include "text/fields.h"
#include "text/subword_model.h"
#include "text/unsupported.h"

namespace clary::text {
namespace {

void refuse_unsupported_options(const json::object& options) {
  const auto refuse = [](std::string_view key) {
    throw UnsupportedTokenizer("BPE with {} is not supported", key);
  };
  for (const char* key : {"byte_fallback", "ignore_merges", "fuse_unk"}) {
    if (flag(options, key, false)) refuse(key);
  }
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!json_member<std::string>(options, key).value_or("").empty()) refuse(key);
  }
  if (json_member<double>(options, "dropout").value_or(0) != 0) refuse("dropout");
}

// A printable Latin-1 byte is spelt as itself; the others take the characters from U+0100 on.
std::array<int32_t, 256> find_byte_ids(const Vocabulary& vocabulary, int32_t unknown_id) {
  std::array<int32_t, 256> ids{};
  char32_t next_substitute = 0x100;
  for (char32_t byte = 0; byte < ids.size(); ++byte) {
    const bool printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    AlignedText spelling;
    spelling.append(printable ? byte : next_substitute++, 0);
    const int32_t id = vocabulary.find(spelling.bytes);
    ids[byte] = id == no_id ? unknown_id : id;
  }
  return ids;
}

uint64_t pack(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

// The possible merges in a word, as pack(rank, index), smallest first. For a long word, those of
// later ranks wait in a list for each rank: one heap of millions would miss the cache at each step.
class MergeQueue {
 public:
  void reset(size_t symbol_count, size_t rank_count) {
    waiting_.assign(symbol_count > rank_count ? rank_count : 0, {});
    first_waiting_rank_ = 0;
  }

  void push(uint32_t rank, uint32_t index) {
    if (rank >= first_waiting_rank_ && rank < waiting_.size())
      return waiting_[rank].push_back(pack(rank, index));
    heap_.push_back(pack(rank, index));
    std::ranges::push_heap(heap_, std::greater());
  }

  bool pop(uint64_t& entry) {
    while (heap_.empty() && first_waiting_rank_ < waiting_.size()) {
      heap_ = std::move(waiting_[first_waiting_rank_++]);
      std::ranges::make_heap(heap_, std::greater());
    }
    if (heap_.empty()) return false;
    std::ranges::pop_heap(heap_, std::greater());
    entry = heap_.back();
    heap_.pop_back();
    return true;
  }

 private:
  std::vector<uint64_t> heap_;
  std::vector<std::vector<uint64_t>> waiting_;
  size_t first_waiting_rank_ = 0;
};

// Starts from a word's bytes and joins neighbours: lowest rank first, leftmost among equals.
class BytePair final : public SubwordModel {
 public:
  BytePair(const Description& description, const Vocabulary& vocabulary) {
    refuse_unsupported_options(description.model);
    if (const auto unknown = json_member<std::string>(description.model, "unk_token")) {
      unknown_id_ = vocabulary.require(*unknown, "unknown token");
    }
    byte_ids_ = find_byte_ids(vocabulary, unknown_id_);

    const StringTable& merges = description.merges;
    rank_count_ = merges.size() / 2;
    merges_.reserve(rank_count_);
    std::string joined;
    for (int32_t rank = 0; rank < rank_count_; ++rank) {
      const std::string_view left = merges[2 * rank];
      const std::string_view right = merges[2 * rank + 1];
      const uint64_t key =
          pack(vocabulary.require(left, "merged piece"), vocabulary.require(right, "merged piece"));
      merges_[key] = {rank, vocabulary.require(joined.assign(left).append(right), "result of a merge")};
    }
  }

  void encode(std::string_view text, std::span<const Range> words,
              std::vector<Subword>& subwords) const override {
    std::vector<Symbol> symbols;
    MergeQueue queue;
    for (const Range word : words) {
      symbols.clear();
      for (uint32_t position = word.begin; position < word.end; ++position) {
        const int32_t id = byte_ids_[static_cast<uint8_t>(text[position])];
        const auto index = static_cast<int32_t>(symbols.size());
        if (id != no_id) symbols.push_back({id, position, index - 1, index + 1});
      }
      merge_all(symbols, queue);
      for (size_t index = 0; index < symbols.size(); index = symbols[index].next) {
        const Symbol& symbol = symbols[index];
        subwords.push_back({symbol.id, {symbol.position, symbols[symbol.next - 1].position + 1}});
      }
    }
  }

  int32_t unknown_id() const override { return unknown_id_; }

 private:
  static constexpr int32_t no_rank = std::numeric_limits<int32_t>::max();

  struct Merge {
    int32_t rank = no_rank;
    int32_t id = no_id;
  };

  // A node of a list that is linked through indices.
  struct Symbol {
    int32_t id;
    uint32_t position;
    int32_t previous;
    int32_t next;
    Merge with_next;
  };

  // Entries that an earlier merge made stale stay in the queue and are skipped.
  void merge_all(std::span<Symbol> symbols, MergeQueue& queue) const {
    queue.reset(symbols.size(), rank_count_);
    const auto count = static_cast<int32_t>(symbols.size());
    const auto look_up = [&](int32_t index) {
      Symbol& symbol = symbols[index];
      const auto found =
          symbol.next < count ? merges_.find(pack(symbol.id, symbols[symbol.next].id)) : merges_.end();
      symbol.with_next = found == merges_.end() ? Merge{} : found->second;
      if (found != merges_.end()) queue.push(symbol.with_next.rank, index);
    };
    for (int32_t index = 0; index < count; ++index) look_up(index);
    for (uint64_t entry = 0; queue.pop(entry);) {
      const auto index = static_cast<int32_t>(entry);
      Symbol& symbol = symbols[index];
      if (pack(symbol.with_next.rank, index) != entry) continue;
      Symbol& absorbed = symbols[symbol.next];
      absorbed.with_next = {};
      symbol.id = symbol.with_next.id;
      symbol.next = absorbed.next;
      if (symbol.next < count) symbols[symbol.next].previous = index;
      look_up(index);
      if (symbol.previous >= 0) look_up(symbol.previous);
    }
  }

  int32_t unknown_id_ = no_id;
  int32_t rank_count_ = 0;
  std::array<int32_t, 256> byte_ids_{};
  boost::unordered_flat_map<uint64_t, Merge> merges_;
};

}  // namespace

std::unique_ptr<SubwordModel> make_byte_pair(const Description& description, const Vocabulary& vocabulary) {
  return std::make_unique<BytePair>(description, vocabulary);
}

}  // namespace clary::text
