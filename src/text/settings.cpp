#include "text/settings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "text/fields.h"
#include "text/unsupported.h"

namespace clary::text {
namespace {

struct SpecialRole {
  std::string_view key;
  std::string_view bert_name;
  std::string_view roberta_name;
};

// In the order in which transformers gives out ids.
constexpr std::array<SpecialRole, 7> special_roles{{{"bos_token", "", "<s>"},
                                                    {"eos_token", "", "</s>"},
                                                    {"unk_token", "[UNK]", "<unk>"},
                                                    {"sep_token", "[SEP]", "</s>"},
                                                    {"pad_token", "[PAD]", "<pad>"},
                                                    {"cls_token", "[CLS]", "<s>"},
                                                    {"mask_token", "[MASK]", "<mask>"}}};

json::object read_if_present(const fs::path& path) {
  return fs::exists(path) ? read_json_object(path) : json::object();
}

Family family_of_class(std::string_view name) {
  static const std::map<std::string_view, Family> families{{"BertTokenizer", Family::bert},
                                                           {"DistilBertTokenizer", Family::bert},
                                                           {"ElectraTokenizer", Family::bert},
                                                           {"RobertaTokenizer", Family::roberta},
                                                           {"XLMRobertaTokenizer", Family::xlm_roberta},
                                                           {"CamembertTokenizer", Family::generic},
                                                           {"PreTrainedTokenizer", Family::generic},
                                                           {"TokenizersBackend", Family::generic}};
  const auto found = families.find(name.ends_with("Fast") ? name.substr(0, name.size() - 4) : name);
  if (found == families.end()) {
    throw UnsupportedTokenizer(
        "the tokenizer class {} is not supported; choose a model with a BERT, RoBERTa or XLM-R tokenizer",
        name);
  }
  return found->second;
}

Family find_family(const json::object& options, const fs::path& model_folder) {
  if (const auto name = json_member<std::string>(options, "tokenizer_class")) return family_of_class(*name);
  const json::object config = read_if_present(model_folder / "config.json");
  if (const auto name = json_member<std::string>(config, "tokenizer_class")) return family_of_class(*name);
  const std::optional<std::string> type = json_member<std::string>(config, "model_type");
  if (type == "bert" || type == "distilbert") return Family::bert;
  if (type == "roberta") return Family::roberta;
  if (type == "xlm-roberta") return Family::xlm_roberta;
  // Where nothing names the family, only BERT's file is unmistakable.
  const bool only_word_list =
      !type && fs::exists(model_folder / "vocab.txt") && !fs::exists(model_folder / "tokenizer.json");
  return only_word_list ? Family::bert : Family::generic;
}

AddedToken parse_special_token(const json::value& value, std::string_view key) {
  if (value.is_string()) return {.content = std::string(value.get_string())};
  json::object fields = as_object(value, key);
  fields["special"] = true;
  return parse_added_token(fields);
}

void set_option(std::vector<json::object>& steps, std::string_view type, std::string_view key,
                const json::value* value) {
  for (json::object& step : steps) {
    if (value && step.at("type").get_string() == type) step[key] = *value;
  }
}

}  // namespace

Settings::Settings(const fs::path& model_folder)
    : options_(read_if_present(model_folder / "tokenizer_config.json")),
      family_(find_family(options_, model_folder)) {
  if (flag(options_, "split_special_tokens", false))
    throw UnsupportedTokenizer("split_special_tokens is not supported");
  // This list replaced the two older files.
  if (options_.contains("added_tokens_decoder")) return;
  added_token_ids_ = read_if_present(model_folder / "added_tokens.json");
  for (const auto& token : read_if_present(model_folder / "special_tokens_map.json")) {
    options_[token.key()] = token.value();
  }
}

void Settings::assume_usual_special_tokens() {
  for (const SpecialRole& role : special_roles) {
    const std::string_view name = family_ == Family::bert ? role.bert_name : role.roberta_name;
    if (!name.empty() && !find_member(options_, role.key)) options_[role.key] = name;
  }
}

std::string Settings::special_token(std::string_view role) const {
  return parse_special_token(options_.at(role), role).content;
}

std::vector<AddedToken> Settings::special_tokens() const {
  std::vector<AddedToken> tokens;
  for (const SpecialRole& role : special_roles) {
    if (const json::value* token = find_member(options_, role.key))
      tokens.push_back(parse_special_token(*token, role.key));
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    const json::value* extra = find_member(options_, key);
    if (extra && extra->is_object()) {
      for (const auto& named : extra->get_object()) tokens.push_back(parse_special_token(named.value(), key));
    } else if (extra) {
      for (const json::value& token : array_member(options_, key))
        tokens.push_back(parse_special_token(token, key));
    }
  }
  return tokens;
}

void Settings::add_tokens(std::vector<AddedToken>& tokens) const {
  const auto lists = [](const std::vector<AddedToken>& list, std::string_view content) {
    return std::ranges::find(list, content, &AddedToken::content) != list.end();
  };
  const std::vector<AddedToken> specials = special_tokens();
  // Entries with one id stay in this order, so the file that says more replaces the one before.
  std::multimap<std::optional<int64_t>, AddedToken> by_id;
  for (const auto& entry : added_token_ids_) {
    by_id.emplace(required<int64_t>(added_token_ids_, entry.key()),
                  AddedToken{.content = entry.key(), .normalized = !lists(specials, entry.key())});
  }
  for (const AddedToken& token : tokens) by_id.emplace(token.id, token);
  if (find_member(options_, "added_tokens_decoder")) {
    for (const auto& entry : object_member(options_, "added_tokens_decoder")) {
      const std::string_view digits = entry.key();
      int64_t id = 0;
      if (std::from_chars(digits.begin(), digits.end(), id).ec != std::errc()) {
        throw InputError("\"{}\" in added_tokens_decoder is not an id", digits);
      }
      by_id.emplace(id, parse_added_token(as_object(entry.value(), "added_tokens_decoder")));
    }
  }
  tokens.clear();
  for (const auto& [id, token] : by_id) tokens.emplace_back(token).id = id;
  for (const AddedToken& special : specials) {
    if (!lists(tokens, special.content)) tokens.push_back(special);
  }
}

void Settings::apply_to(Description& description) const {
  const json::value* prefix_space = find_member(options_, "add_prefix_space");
  if (family_ == Family::bert) {
    std::vector<json::object>& steps = description.normalizers;
    set_option(steps, "BertNormalizer", "lowercase", find_member(options_, "do_lower_case"));
    set_option(steps, "BertNormalizer", "handle_chinese_chars",
               find_member(options_, "tokenize_chinese_chars"));
    // Null is a choice here: it means "when lower-casing".
    set_option(steps, "BertNormalizer", "strip_accents", options_.if_contains("strip_accents"));
  } else if (family_ == Family::roberta) {
    set_option(description.pre_tokenizers, "ByteLevel", "add_prefix_space", prefix_space);
    set_option(description.post_processors, "RobertaProcessing", "add_prefix_space", prefix_space);
    set_option(description.post_processors, "RobertaProcessing", "trim_offsets",
               find_member(options_, "trim_offsets"));
  } else if (family_ == Family::xlm_roberta && prefix_space) {
    const json::value always = "always";
    set_option(description.pre_tokenizers, "Metaspace", "prepend_scheme", &always);
    set_option(description.pre_tokenizers, "Metaspace", "add_prefix_space", prefix_space);
  }
  add_tokens(description.added_tokens);
}

}  // namespace clary::text
