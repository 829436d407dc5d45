#include "data/tags.h"

#include "base/error.h"

namespace clary::data {

Tag parse_tag(std::string_view name) {
  if (name.empty() || name == "O") return {'O', {}};
  constexpr std::string_view written = "BIESLU";
  constexpr std::string_view meant = "BIESES";
  const size_t prefix = written.find(name[0]);
  if (prefix == std::string_view::npos || name.size() < 3 || name[1] != '-') return {'I', name};
  return {meant[prefix], name.substr(2)};
}

std::vector<Span> spans_from_tags(std::span<const Span> words, std::span<const std::string_view> tags) {
  if (words.size() != tags.size()) throw Error("{} words have {} tags", words.size(), tags.size());
  std::vector<Span> entities;
  bool is_open = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const auto [prefix, type] = parse_tag(tags[i]);
    if (is_open && (prefix == 'I' || prefix == 'E') && type == entities.back().type) {
      entities.back().end = words[i].end;
    } else if (prefix != 'O') {
      entities.push_back({words[i].start, words[i].end, std::string(type)});
    }
    is_open = prefix == 'B' || prefix == 'I';
  }
  return entities;
}

}  // namespace clary::data
