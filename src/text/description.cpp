#include "text/description.h"

#include <algorithm>

#include "base/error.h"
#include "base/unicode.h"
#include "text/characters.h"
#include "text/sentencepiece.h"
#include "text/settings.h"
#include "text/tokenizer_json.h"

namespace clary::text {
namespace {

// Calls `visit` with each line, less the white space at its end.
template <class Visit>
void for_each_line(const fs::path& path, const Visit& visit) {
  const std::string content = read_file(path);
  require_utf8(content, path.filename().string());
  const std::string_view text = without_bom(content);
  for (Range line; line.begin < text.size(); line.begin = line.end + 1) {
    line.end = std::min(text.find('\n', line.begin), text.size());
    visit(Range{line.begin, before_trailing_space(text, line)}.of(text));
  }
}

json::array name_and_id(const Description& description, const std::string& name) {
  for (int32_t id = description.pieces.size() - 1; id >= 0; --id) {
    if (description.pieces[id] == name) return {name, id};
  }
  throw InputError("the special token \"{}\" is not in the vocabulary", name);
}

void frame_with(Description& description, std::string_view type, const std::string& start,
                const std::string& separator, bool trim_offsets) {
  description.post_processors.push_back({{"type", type},
                                         {"cls", name_and_id(description, start)},
                                         {"sep", name_and_id(description, separator)},
                                         {"trim_offsets", trim_offsets},
                                         {"add_prefix_space", false}});
}

json::object step(std::string_view type) { return {{"type", type}}; }

// The three functions below build what transformers' class of that name builds by default.

Description describe_bert(const fs::path& folder, const Settings& settings) {
  Description description{.normalizers = {step("BertNormalizer")},
                          .pre_tokenizers = {step("BertPreTokenizer")},
                          .model = {{"type", "WordPiece"},
                                    {"unk_token", settings.special_token("unk_token")},
                                    {"continuing_subword_prefix", "##"},
                                    {"max_input_chars_per_word", 100}}};
  for_each_line(folder / "vocab.txt", [&](std::string_view line) { description.pieces.push_back(line); });
  frame_with(description, "BertProcessing", settings.special_token("cls_token"),
             settings.special_token("sep_token"), false);
  return description;
}

Description describe_roberta(const fs::path& folder, const Settings& settings) {
  Description description{.model = step("BPE"), .pieces = read_vocabulary_json(folder / "vocab.json")};
  description.pre_tokenizers.push_back({{"type", "ByteLevel"}, {"add_prefix_space", false}});
  for_each_line(folder / "merges.txt", [&](std::string_view line) {
    if (!line.empty() && !line.starts_with("#version")) append_merge(line, description.merges);
  });
  frame_with(description, "RobertaProcessing", settings.special_token("cls_token"),
             settings.special_token("sep_token"), true);
  return description;
}

Description describe_xlm_roberta(const fs::path& folder, const Settings& settings) {
  Description description = read_xlm_roberta_sentencepiece(folder / "sentencepiece.bpe.model");
  description.pre_tokenizers.push_back(step("WhitespaceSplit"));
  description.pre_tokenizers.push_back({{"type", "Metaspace"}, {"replacement", "\u2581"}});
  frame_with(description, "RobertaProcessing", settings.special_token("bos_token"),
             settings.special_token("eos_token"), false);
  return description;
}

Description describe_older_files(const fs::path& folder, Settings& settings) {
  struct Format {
    Family family;
    const char* file_name;
    Description (*describe)(const fs::path&, const Settings&);
  };
  for (const Format& format :
       {Format{Family::bert, "vocab.txt", describe_bert},
        Format{Family::roberta, "vocab.json", describe_roberta},
        Format{Family::xlm_roberta, "sentencepiece.bpe.model", describe_xlm_roberta}}) {
    if (settings.family() != format.family) continue;
    if (!fs::exists(folder / format.file_name)) {
      throw InputError("it has neither tokenizer.json nor {}; copy one from the model it was trained from",
                       format.file_name);
    }
    settings.assume_usual_special_tokens();
    return format.describe(folder, settings);
  }
  throw InputError(
      "it has no tokenizer.json, and no BERT, RoBERTa or XLM-R tokenizer is named in its settings");
}

}  // namespace

Description describe_tokenizer(const fs::path& model_folder) {
  Settings settings(model_folder);
  const fs::path json_path = model_folder / "tokenizer.json";
  Description description =
      fs::exists(json_path) ? read_tokenizer_json(json_path) : describe_older_files(model_folder, settings);
  settings.apply_to(description);
  return description;
}

}  // namespace clary::text
