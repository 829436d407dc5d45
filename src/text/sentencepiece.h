#pragma once

#include "text/description.h"

namespace clary::text {

// The normalizer, pieces and scores of a SentencePiece Unigram model, numbered as XLM-R numbers them.
Description read_xlm_roberta_sentencepiece(const fs::path& path);

}  // namespace clary::text
