#pragma once

#include "text/description.h"

namespace clary::text {

Description read_tokenizer_json(const fs::path& path);

// A file that holds only the object from pieces to ids.
StringTable read_vocabulary_json(const fs::path& path);

// Appends the two pieces of a merge that is written "left right".
void append_merge(std::string_view merge, StringTable& merges);

}  // namespace clary::text
