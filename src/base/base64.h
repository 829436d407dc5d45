#pragma once

#include <string>
#include <string_view>

namespace clary {

std::string encode_base64(std::string_view bytes);
// Malformed text is an InputError that starts with `source`.
std::string decode_base64(std::string_view text, std::string_view source);

}  // namespace clary
