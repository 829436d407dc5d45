#pragma once

#include <map>
#include <string>
#include <vector>

#include "text/tokenizer.h"

namespace clary::text {

// File contents by name.
using Files = std::map<std::string, std::string>;

Tokenizer load(const Files& files);

// Tiny tokenizers of each kind, in the older files or in tokenizer.json.
Files word_piece_files();
Files byte_pair_files();
Files unigram_files();
Files sentencepiece_files();

// "piece:start-end" for each token, with spaces between.
std::string spell(const Tokenizer& tokenizer, const std::vector<Token>& tokens);
std::string spell(const Tokenizer& tokenizer, std::string_view text);

}  // namespace clary::text
