#pragma once

#include "text/aligned_text.h"

namespace clary::text {

enum class NormalForm { nfd, nfkd, nfc, nfkc };

// Works a character at a time, because ICU's whole-string calls do not align as `tokenizers` does.
void normalize(AlignedText& text, NormalForm form);

}  // namespace clary::text
