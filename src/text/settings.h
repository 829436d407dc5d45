#pragma once

#include <string>
#include <vector>

#include "text/description.h"

namespace clary::text {

// The tokenizer classes of transformers, by how they build their pipeline. A generic one takes
// tokenizer.json as it is.
enum class Family { generic, bert, roberta, xlm_roberta };

// What transformers reads beside the vocabulary: tokenizer_config.json, special_tokens_map.json,
// added_tokens.json and the model type in config.json.
class Settings {
 public:
  // A tokenizer class that Clary cannot reproduce is an InputError.
  explicit Settings(const fs::path& model_folder);

  Family family() const { return family_; }

  // For a folder without tokenizer.json: special tokens that no file names get the usual names.
  void assume_usual_special_tokens();
  // The content of "cls_token" and the like. Needs the call above.
  std::string special_token(std::string_view role) const;

  // Applies the options that are stated, and adds the tokens that are listed.
  void apply_to(Description& description) const;

 private:
  std::vector<AddedToken> special_tokens() const;
  void add_tokens(std::vector<AddedToken>& tokens) const;

  json::object options_;
  json::object added_token_ids_;
  Family family_;
};

}  // namespace clary::text
