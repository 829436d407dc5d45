#include "data/columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>
#include <unordered_set>

#include "base/unicode.h"
#include "data/lines.h"
#include "data/values.h"

namespace clary::data {
namespace {

// Column keys, in tiers separated by '|'. A lower tier counts only when no column has a name of a higher.
constexpr std::string_view text_names =
    "text inputs features sentence|reviewbody reviewtext review commenttext comment body content message "
    "tweet "
    "document utterance input";
constexpr std::string_view label_names =
    "label labels|sentiment class category target intent polarity topic goldlabel|labeltext "
    "labelname|labelid";
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> pair_names{{
    {"text", "textpair"},
    {"inputs", "textpair"},
    {"features", "textpair"},
    {"sentence1", "sentence2"},
    {"sentencea", "sentenceb"},
    {"premise", "hypothesis"},
    {"text1", "text2"},
    {"texta", "textb"},
    {"question1", "question2"},
    {"question", "sentence"},
    {"query", "passage"},
    {"query", "document"},
}};

bool is_listed(std::string_view key, std::string_view tiers) {
  return std::ranges::any_of(split(tiers, '|'), [key](std::string_view tier) {
    return std::ranges::count(split(tier, ' '), key) > 0;
  });
}

struct Profile {
  int index = 0;
  std::string key;
  size_t filled = 0;
  size_t distinct = 0;
  size_t distinct_bytes = 0;
  size_t numbers = 0;
  size_t with_letters = 0;
  size_t with_words = 0;

  bool is_categorical() const { return filled > 0 && 2 * distinct <= filled; }
  bool is_identifier() const { return filled >= 20 && distinct == filled; }
  bool is_numeric() const { return filled > 0 && numbers == filled; }
  bool is_prose() const { return 2 * with_words > filled; }
};

Profile profile_of(const ColumnSample& column, int index) {
  const auto is_wide = [](unsigned char byte) { return byte >= 0x80; };
  const auto is_letter = [&](unsigned char byte) { return is_wide(byte) || std::isalpha(byte) != 0; };
  Profile profile{index, column_key(column.name)};
  std::unordered_set<std::string_view> seen;
  for (const std::string& cell : column.values) {
    const std::string_view value = trim(cell);
    if (value.empty()) continue;
    ++profile.filled;
    profile.numbers += parse_number(value).has_value();
    if (seen.insert(value).second) profile.distinct_bytes += value.size();
    // The T and Z of a timestamp do not make it text.
    if (4 * std::ranges::count_if(value, is_letter) < std::ssize(value)) continue;
    ++profile.with_letters;
    // Many scripts beyond ASCII put no spaces between words.
    profile.with_words += value.find(' ') != std::string_view::npos || std::ranges::any_of(value, is_wide);
  }
  profile.distinct = seen.size();
  return profile;
}

class Chooser {
 public:
  Chooser(std::span<const ColumnSample> columns, std::string_view source)
      : columns_(columns), source_(source) {
    for (const ColumnSample& column : columns) free_.push_back(profile_of(column, std::ssize(free_)));
  }

  // -1 when there is no such column.
  int take_if_present(std::string_view name) {
    if (name.empty()) return -1;
    auto matches = free_where([key = column_key(name)](const Profile& column) { return column.key == key; });
    narrow(matches, [&](const Profile& column) { return columns_[column.index].name == name; });
    if (matches.size() > 1)
      fail(fmt::format("{} columns are named {}; rename one", matches.size(), excerpt(name)));
    return take_only(matches);
  }

  int take_named(std::string_view name, std::string_view option) {
    const int index = take_if_present(name);
    if (index < 0 && !name.empty())
      fail(fmt::format("no column {} is available for {}", excerpt(name), option));
    return index;
  }

  int take_conventional_label() { return take_only(best_named(label_names, free_)); }

  int take_label_by_content() {
    auto candidates = free_where([](const Profile& column) {
      return column.filled > 0 && !column.is_identifier() && !column.key.empty() && column.key != "id";
    });
    narrow(candidates, [](const Profile& column) { return column.distinct > 1; });
    narrow(candidates, &Profile::is_categorical);
    return take_only(candidates);
  }

  int take_first_of_pair() {
    for (const auto& [first, second] : pair_names) {
      if (has_free(first) && has_free(second)) return take_if_present(first);
    }
    return -1;
  }

  int take_partner_of(int text) {
    const std::string key = column_key(columns_[text].name);
    const auto* names = std::ranges::find_if(pair_names, [&](const auto& pair) { return pair.first == key; });
    return names == pair_names.end() ? -1 : take_if_present(names->second);
  }

  int take_text(bool needs_label_too) {
    auto candidates = free_where([](const Profile& column) { return !column.is_numeric(); });
    if (const auto named = best_named(text_names, candidates); !named.empty()) return take_only(named);
    std::erase_if(candidates, [](const Profile& column) { return column.with_letters == 0; });
    narrow(candidates, std::not_fn(&Profile::is_categorical));
    narrow(candidates, &Profile::is_prose);
    // Too few rows for the labels to repeat, but one of the two must be the text.
    if (needs_label_too && free_.size() == 2 && candidates.size() == 2) {
      return take_only({std::ranges::max(candidates, {}, &Profile::distinct_bytes)});
    }
    return take_only(candidates);
  }

  [[noreturn]] void fail(std::string_view cause) const {
    constexpr size_t most_listed = 50;
    std::vector<std::string> names;
    for (const ColumnSample& column : columns_.first(std::min(columns_.size(), most_listed))) {
      names.push_back(excerpt(column.name));
    }
    if (columns_.size() > most_listed) names.emplace_back("...");
    throw InputError("{}: {}. The columns are {}", source_, cause, fmt::join(names, ", "));
  }

 private:
  using Profiles = std::vector<Profile>;

  template <class Predicate>
  static Profiles where(Profiles columns, const Predicate& predicate) {
    std::erase_if(columns, std::not_fn(predicate));
    return columns;
  }

  template <class Predicate>
  Profiles free_where(const Predicate& predicate) const {
    return where(free_, predicate);
  }

  // Keeps all the candidates when none passes.
  template <class Predicate>
  static void narrow(Profiles& candidates, const Predicate& predicate) {
    if (Profiles passed = where(candidates, predicate); !passed.empty()) candidates = std::move(passed);
  }

  static Profiles best_named(std::string_view tiers, const Profiles& candidates) {
    for (const std::string_view tier : split(tiers, '|')) {
      Profiles named =
          where(candidates, [tier](const Profile& column) { return is_listed(column.key, tier); });
      if (!named.empty()) return named;
    }
    return {};
  }

  bool has_free(std::string_view key) const { return std::ranges::count(free_, key, &Profile::key) > 0; }

  int take_only(const Profiles& candidates) {
    if (candidates.size() != 1) return -1;
    const int index = candidates[0].index;
    std::erase_if(free_, [index](const Profile& column) { return column.index == index; });
    return index;
  }

  std::span<const ColumnSample> columns_;
  std::string_view source_;
  Profiles free_;
};

}  // namespace

std::string column_key(std::string_view name) {
  std::string key = comparable(name);
  std::erase_if(key, [](char byte) { return byte == ' ' || byte == '\n' || byte == '_' || byte == '-'; });
  return key;
}

bool is_known_column(std::string_view name, const ReadOptions& options) {
  const std::string key = column_key(name);
  if (key.empty()) return false;
  for (const Columns* named : {&options.columns, &options.preferred_columns}) {
    if (key == column_key(named->text) || key == column_key(named->pair) || key == column_key(named->label)) {
      return true;
    }
  }
  return is_listed(key, text_names) || is_listed(key, label_names) ||
         std::ranges::any_of(pair_names, [&](const auto& pair) { return pair.second == key; });
}

Columns ColumnChoice::names(std::span<const ColumnSample> columns) const {
  const auto name = [columns](int index) { return index < 0 ? std::string() : columns[index].name; };
  return {name(text), name(pair), name(label)};
}

ColumnChoice choose_columns(std::span<const ColumnSample> columns, const ReadOptions& options,
                            std::string_view source) {
  const Columns& named = options.columns;
  const Columns& remembered = options.preferred_columns;
  const bool needs_label = options.annotation.value_or(Annotation::labels) == Annotation::labels;
  const bool may_find_pair = named.text.empty() && (remembered.text.empty() || !remembered.pair.empty());

  Chooser chooser(columns, source);
  ColumnChoice choice{.text = chooser.take_named(named.text, "--text-column"),
                      .pair = chooser.take_named(named.pair, "--pair-column"),
                      .label = needs_label ? chooser.take_named(named.label, "--label-column")
                                           : chooser.take_if_present(named.label)};
  if (choice.text < 0) choice.text = chooser.take_if_present(remembered.text);
  if (choice.pair < 0 && may_find_pair) choice.pair = chooser.take_if_present(remembered.pair);
  // Found even when it is not needed, so that it is not mistaken for the text.
  if (choice.label < 0) choice.label = chooser.take_if_present(remembered.label);
  if (choice.label < 0) choice.label = chooser.take_conventional_label();

  if (choice.text < 0 && choice.pair < 0 && may_find_pair) choice.text = chooser.take_first_of_pair();
  if (choice.text < 0) choice.text = chooser.take_text(needs_label && choice.label < 0);
  if (choice.text < 0) {
    chooser.fail(
        "cannot tell which column holds the text; name it with --text-column (and --pair-column for pairs)");
  }
  if (choice.pair < 0 && may_find_pair) choice.pair = chooser.take_partner_of(choice.text);

  if (!needs_label) {
    choice.label = -1;
  } else if (choice.label < 0) {
    choice.label = chooser.take_label_by_content();
    if (choice.label < 0)
      chooser.fail("cannot tell which column holds the label; name it with --label-column");
  }
  return choice;
}

}  // namespace clary::data
