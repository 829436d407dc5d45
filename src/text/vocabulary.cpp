#include "text/vocabulary.h"

#include "base/error.h"

namespace clary::text {

Vocabulary::Vocabulary(StringTable pieces)
    : pieces_(std::move(pieces)), ids_(0, ByPiece{&pieces_}, ByPiece{&pieces_}) {
  if (size() == 0) throw InputError("the vocabulary is empty");
  ids_.reserve(size());
  for (int32_t id = size() - 1; id >= 0; --id) ids_.insert(id);
}

int32_t Vocabulary::require(std::string_view piece, std::string_view role) const {
  const int32_t id = find(piece);
  if (id == no_id) throw InputError("the {} \"{}\" is not in the vocabulary", role, piece);
  return id;
}

}  // namespace clary::text
