#pragma once

#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace clary::text {

// Many short strings in one allocation.
class StringTable {
 public:
  int32_t size() const { return static_cast<int32_t>(starts_.size()) - 1; }
  std::string_view operator[](int32_t index) const {
    return {bytes_.data() + starts_[index], starts_[index + 1] - starts_[index]};
  }

  void push_back(std::string_view text) {
    bytes_.append(text);
    starts_.push_back(bytes_.size());
  }

 private:
  std::string bytes_;
  std::vector<uint32_t> starts_{0};
};

inline constexpr int32_t no_id = -1;

// Pieces by id, and ids by piece. A piece that is listed twice has its later id.
class Vocabulary {
 public:
  explicit Vocabulary(StringTable pieces);
  Vocabulary(const Vocabulary&) = delete;
  Vocabulary& operator=(const Vocabulary&) = delete;

  int32_t size() const { return pieces_.size(); }
  std::string_view piece(int32_t id) const { return pieces_[id]; }

  int32_t find(std::string_view piece) const {
    const auto found = ids_.find(piece);
    return found == ids_.end() ? no_id : *found;
  }
  // An absent piece is an InputError that calls it `role`.
  int32_t require(std::string_view piece, std::string_view role) const;

 private:
  // Hashes and compares ids by their pieces, so that the index needs four bytes an entry.
  struct ByPiece {
    using is_transparent = void;

    std::string_view text(int32_t id) const { return (*pieces)[id]; }
    static std::string_view text(std::string_view piece) { return piece; }
    size_t operator()(const auto& key) const { return boost::hash<std::string_view>()(text(key)); }
    bool operator()(const auto& left, const auto& right) const { return text(left) == text(right); }

    const StringTable* pieces;
  };

  StringTable pieces_;
  boost::unordered_flat_set<int32_t, ByPiece, ByPiece> ids_;
};

}  // namespace clary::text
