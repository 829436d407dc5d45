#pragma once

#include <map>
#include <string>
#include <string_view>

namespace clary::net {

using Parameters = std::map<std::string, std::string, std::less<>>;

// All but letters, digits and -._~ become %XX.
std::string percent_encode(std::string_view text);
// Slashes stay too.
std::string percent_encode_path(std::string_view path);
std::string percent_decode(std::string_view text);

// A query or a form, in which + is a space. A name given twice is an InputError.
Parameters parse_parameters(std::string_view text);

// Empty if absent.
std::string parameter(const Parameters& parameters, std::string_view name);

}  // namespace clary::net
