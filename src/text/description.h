#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "text/added_tokens.h"
#include "text/vocabulary.h"

namespace clary::text {

// What a model's tokenizer files say, in the terms of tokenizer.json, whichever files they were.
struct Description {
  std::vector<json::object> normalizers;
  std::vector<json::object> pre_tokenizers;
  std::vector<json::object> post_processors;
  // The subword model's options, always with a "type".
  json::object model;
  // By id.
  StringTable pieces;
  // Unigram only, by id.
  std::vector<double> scores;
  // BPE only: the left and right piece of each merge in turn.
  StringTable merges;
  // A later entry replaces an earlier one with the same content.
  std::vector<AddedToken> added_tokens;
};

Description describe_tokenizer(const fs::path& model_folder);

}  // namespace clary::text
