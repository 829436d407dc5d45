#include "net/url.h"

#include <boost/algorithm/string/replace.hpp>
#include <curl/curl.h>

#include <algorithm>
#include <memory>
#include <ranges>

#include "base/error.h"

namespace clary::net {
namespace {

using CurlText = std::unique_ptr<char, void (*)(void*)>;

}  // namespace

std::string percent_encode(std::string_view text) {
  // To libcurl, a length of 0 means "up to a zero byte".
  if (text.empty()) return "";
  const CurlText encoded(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

std::string percent_encode_path(std::string_view path) {
  return boost::replace_all_copy(percent_encode(path), "%2F", "/");
}

std::string percent_decode(std::string_view text) {
  if (text.empty()) return "";
  int size = 0;
  const CurlText decoded(curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size),
                         curl_free);
  if (!decoded) throw std::bad_alloc();
  return {decoded.get(), static_cast<size_t>(size)};
}

Parameters parse_parameters(std::string_view text) {
  Parameters parameters;
  for (const auto piece : std::views::split(text, '&')) {
    std::string pair(piece.begin(), piece.end());
    if (pair.empty()) continue;
    std::ranges::replace(pair, '+', ' ');
    const size_t equals = pair.find('=');
    const auto [entry, is_new] =
        parameters.emplace(percent_decode(pair.substr(0, equals)),
                           equals == std::string::npos ? "" : percent_decode(pair.substr(equals + 1)));
    if (!is_new) throw InputError("the parameter {} is given twice", entry->first);
  }
  return parameters;
}

std::string parameter(const Parameters& parameters, std::string_view name) {
  const auto found = parameters.find(name);
  return found == parameters.end() ? "" : found->second;
}

}  // namespace clary::net
