#include "text/tokenizer_json.h"

#include <cmath>

#include "text/fields.h"
#include "text/json_tables.h"

namespace clary::text {
namespace {

StringTable pieces_by_id(const JsonTable& table) {
  const int32_t count = table.strings.size();
  // Real vocabularies skip a few ids; a huge one would only exhaust memory.
  const double id_limit = 2.0 * count + 1024;
  std::vector<int32_t> entry_by_id;
  for (int32_t entry = 0; entry < count; ++entry) {
    const double id = table.numbers[entry];
    if (id < 0 || id >= id_limit || id != std::floor(id)) {
      throw InputError("the piece \"{}\" has id {}, in a vocabulary of {}", table.strings[entry], id, count);
    }
    const auto index = static_cast<size_t>(id);
    if (index >= entry_by_id.size()) entry_by_id.resize(index + 1, -1);
    if (entry_by_id[index] >= 0) throw InputError("two pieces of the vocabulary have id {}", index);
    entry_by_id[index] = entry;
  }
  StringTable pieces;
  for (const int32_t entry : entry_by_id) pieces.push_back(entry < 0 ? "" : table.strings[entry]);
  return pieces;
}

void read_vocabulary(JsonTable table, Description& description) {
  if (std::ssize(table.numbers) != table.strings.size()) {
    throw InputError("the vocabulary must give each piece one id or score");
  }
  if (table.is_object) {
    description.pieces = pieces_by_id(table);
  } else {
    description.pieces = std::move(table.strings);
    description.scores = std::move(table.numbers);
  }
}

StringTable read_merges(JsonTable table) {
  if (table.is_object || !table.numbers.empty() ||
      (table.rows > 0 && table.strings.size() != 2 * table.rows)) {
    throw InputError("\"merges\" must be a list of pairs of pieces");
  }
  if (table.rows > 0) return std::move(table.strings);
  StringTable merges;
  for (int32_t index = 0; index < table.strings.size(); ++index) append_merge(table.strings[index], merges);
  return merges;
}

}  // namespace

Description read_tokenizer_json(const fs::path& path) {
  TabularJson file = read_tabular_json(path, {{"model", "vocab"}, {"model", "merges"}});
  const json::object& root = as_object(file.rest, "tokenizer.json");
  Description description{.normalizers = stage_steps(root, "normalizer", "normalizers"),
                          .pre_tokenizers = stage_steps(root, "pre_tokenizer", "pretokenizers"),
                          .post_processors = stage_steps(root, "post_processor", "processors"),
                          .model = object_member(root, "model")};
  read_vocabulary(std::move(file.tables[0]), description);
  description.merges = read_merges(std::move(file.tables[1]));

  // Early files do not name their model.
  json::object& model = description.model;
  if (!model.contains("type")) {
    model["type"] = model.contains("merges") ? "BPE" : description.scores.empty() ? "WordPiece" : "Unigram";
  }
  if (find_member(root, "added_tokens")) {
    for (const json::value& token : array_member(root, "added_tokens")) {
      description.added_tokens.push_back(parse_added_token(as_object(token, "added_tokens")));
    }
  }
  return description;
}

StringTable read_vocabulary_json(const fs::path& path) {
  TabularJson file = read_tabular_json(path, {JsonPath{}});
  if (!file.tables[0].is_object) throw InputError("{} must hold one JSON object", path.filename().string());
  Description description;
  read_vocabulary(std::move(file.tables[0]), description);
  return std::move(description.pieces);
}

void append_merge(std::string_view merge, StringTable& merges) {
  const size_t space = merge.find(' ');
  if (space == std::string_view::npos || space != merge.rfind(' ')) {
    throw InputError("the merge \"{}\" is not two pieces with a space between", merge);
  }
  merges.push_back(merge.substr(0, space));
  merges.push_back(merge.substr(space + 1));
}

}  // namespace clary::text
