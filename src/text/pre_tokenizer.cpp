#include "text/pre_tokenizer.h"

#include "base/unicode.h"
#include "text/characters.h"
#include "text/fields.h"
#include "text/pattern.h"
#include "text/unsupported.h"

namespace clary::text {
namespace {

using Step = PreTokenizer::Step;

// A run of letters is a word, and so is a run of symbols.
enum class Role { space, alone, letter, symbol };

// Drops white space, and asks `role_of` about every other character.
template <class RoleOf>
Step split_by_role(RoleOf role_of) {
  return [role_of](Words& words) {
    std::vector<Range> parts;
    parts.reserve(words.text.size() / 4);
    for (const Range word : words.ranges) {
      Role previous = Role::space;
      for (Range range{word.begin, word.begin}; range.end < word.end; range.begin = range.end) {
        const char32_t character = next_character(words.text.bytes, range.end);
        const Role role = is_space(character) ? Role::space : role_of(character);
        if (role != Role::space) {
          if (role != previous || role == Role::alone) parts.push_back(range);
          parts.back().end = range.end;
        }
        previous = role;
      }
    }
    words.ranges = std::move(parts);
  };
}

Step metaspace(const json::object& options) {
  const auto mark = required<std::string>(options, "replacement");
  if (count_code_points(mark) != 1) throw InputError("Metaspace's replacement must be one character");
  uint32_t mark_end = 0;
  const char32_t mark_character = next_character(mark, mark_end);
  const std::string scheme = flag(options, "add_prefix_space", true)
                                 ? json_member<std::string>(options, "prepend_scheme").value_or("always")
                                 : "never";
  if (scheme != "always" && scheme != "first" && scheme != "never") {
    throw UnsupportedTokenizer("Metaspace's prepend_scheme \"{}\" is not supported", scheme);
  }
  return [=, always = scheme == "always", first = scheme == "first",
          split = flag(options, "split", true)](Words& words) {
    Words result;
    result.text.reserve(words.text.size() + mark.size() * words.ranges.size());
    result.ranges.reserve(words.ranges.size());
    for (const Range word : words.ranges) {
      for (uint32_t position = word.begin; position < word.end;) {
        const bool at_start = position == word.begin;
        const int32_t origin = words.text.origins[position];
        const char32_t character = next_character(words.text.bytes, position);
        const bool is_marker = character == ' ' || character == mark_character;
        if (at_start || (split && is_marker)) result.ranges.push_back({result.text.size()});
        if (is_marker || (at_start && (always || (first && origin == 0)))) result.text.append(mark, origin);
        if (!is_marker) result.text.append(character, origin);
        result.ranges.back().end = result.text.size();
      }
    }
    words = std::move(result);
  };
}

void add_prefix_spaces(Words& words) {
  AlignedText result;
  for (Range& word : words.ranges) {
    const uint32_t begin = result.size();
    if (words.text.bytes[word.begin] != ' ') result.append(U' ', words.text.origins[word.begin]);
    result.append(words.text, word);
    word = {begin, result.size()};
  }
  words.text = std::move(result);
}

Step byte_level_split(const json::object& options) {
  // GPT-2's pattern. PCRE2's \s would also take U+180E, which is no longer white space.
  const Pattern word_pattern(R"('(?:[stmd]|re|ve|ll)| ?\p{L}++| ?\p{N}++| ?[^\p{WSpace}\p{L}\p{N}]++)"
                             R"(|\p{WSpace}+(?!\P{WSpace})|\p{WSpace}+)");
  return [word_pattern, prefix_space = required<bool>(options, "add_prefix_space"),
          split = flag(options, "use_regex", true)](Words& words) {
    if (prefix_space) add_prefix_spaces(words);
    if (!split) return;
    std::vector<Range> parts;
    parts.reserve(words.text.size() / 4);
    for (const Range word : words.ranges) word_pattern.find_all(words.text.bytes, word, parts);
    words.ranges = std::move(parts);
  };
}

Step make_step(const std::string& type, const json::object& options) {
  if (type == "BertPreTokenizer") {
    return split_by_role(
        [](char32_t character) { return is_punctuation(character) ? Role::alone : Role::letter; });
  }
  if (type == "Whitespace") {
    return split_by_role(
        [](char32_t character) { return is_word_character(character) ? Role::letter : Role::symbol; });
  }
  if (type == "WhitespaceSplit") return split_by_role([](char32_t) { return Role::letter; });
  if (type == "Metaspace") return metaspace(options);
  if (type == "ByteLevel") return byte_level_split(options);
  throw UnsupportedTokenizer("the pre-tokenizer {} is not supported", type);
}

}  // namespace

PreTokenizer::PreTokenizer(std::span<const json::object> steps) {
  for (const json::object& options : steps) {
    const auto type = required<std::string>(options, "type");
    if (byte_level_)
      throw UnsupportedTokenizer("the pre-tokenizer {} is not supported after ByteLevel", type);
    byte_level_ = type == "ByteLevel";
    steps_.push_back(make_step(type, options));
  }
}

Words PreTokenizer::operator()(AlignedText text) const {
  const Range whole{0, text.size()};
  Words words{std::move(text), {whole}};
  for (const Step& step : steps_) step(words);
  return words;
}

}  // namespace clary::text
