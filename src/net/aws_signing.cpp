#include "net/aws_signing.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/hash.h"

namespace clary::net {
namespace {

std::string sha256_hex(std::string_view bytes) { return to_hex(hash_of(HashKind::sha256, bytes)); }

std::string canonical_query(const Parameters& query) {
  // The order is that of the encoded names.
  Parameters encoded;
  for (const auto& [name, value] : query) encoded[percent_encode(name)] = percent_encode(value);
  std::string text;
  for (const auto& [name, value] : encoded)
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  return text;
}

std::string with_single_spaces(std::string value) {
  std::ranges::replace(value, '\t', ' ');
  const auto repeats =
      std::ranges::unique(value, [](char left, char right) { return left == ' ' && right == ' '; });
  value.erase(repeats.begin(), repeats.end());
  return value;
}

bool is_sigv2_subresource(std::string_view name) {
  static const std::set<std::string_view> names{
      "acl",          "cors",       "delete",     "lifecycle", "location", "logging",
      "notification", "partNumber", "policy",     "restore",   "tagging",  "uploadId",
      "uploads",      "versionId",  "versioning", "versions",  "website"};
  return names.contains(name) || name.starts_with("response-");
}

}  // namespace

Signer::Signer(std::string_view secret_key, SigningScope scope)
    : scope_(std::move(scope)), key_(fmt::format("AWS4{}", secret_key)) {
  const std::vector<std::string> parts{scope_.time.substr(0, 8), scope_.region, scope_.service,
                                       "aws4_request"};
  for (const std::string& part : parts) key_ = hmac(HashKind::sha256, key_, part);
  scope_text_ = fmt::to_string(fmt::join(parts, "/"));
}

std::string Signer::sign_request(const Request& request, const Parameters& query,
                                 const std::vector<std::string>& signed_headers,
                                 std::string_view payload_hash) const {
  std::string path = percent_encode_path(request.path);
  if (scope_.service != "s3") path = percent_encode_path(path);
  std::string canonical = fmt::format("{}\n{}\n{}\n", request.method, path, canonical_query(query));
  const Parameters headers = merged_headers(request.headers);
  for (const std::string& name : signed_headers) {
    canonical += fmt::format("{}:{}\n", name, with_single_spaces(parameter(headers, name)));
  }
  canonical += fmt::format("\n{}\n{}", fmt::join(signed_headers, ";"), payload_hash);
  return sign("", sha256_hex(canonical));
}

std::string Signer::sign_chunk(std::string_view previous, std::string_view chunk_hash) const {
  return sign("-PAYLOAD", fmt::format("{}\n{}\n{}", previous, sha256_hex(""), chunk_hash));
}

std::string Signer::sign_trailer(std::string_view previous, std::string_view trailer) const {
  return sign("-TRAILER", fmt::format("{}\n{}", previous, sha256_hex(trailer)));
}

std::string Signer::authorization(std::string_view access_key, const Request& request) const {
  std::vector<std::string> names;
  for (const auto& [name, value] : merged_headers(request.headers)) names.push_back(name);
  return fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", sigv4_algorithm, access_key,
                     scope_text_, fmt::join(names, ";"),
                     sign_request(request, parse_parameters(request.query), names, sha256_hex(request.body)));
}

std::string Signer::sign(std::string_view algorithm_suffix, std::string_view content) const {
  return to_hex(hmac(
      HashKind::sha256, key_,
      fmt::format("{}{}\n{}\n{}\n{}", sigv4_algorithm, algorithm_suffix, scope_.time, scope_text_, content)));
}

std::string sigv2_text(const Request& request, std::string_view path, const Parameters& query) {
  std::string text = fmt::format("{}\n{}\n{}\n{}\n", request.method, request.header("Content-MD5"),
                                 request.header("Content-Type"), parameter(query, "Expires"));
  for (const auto& [name, value] : merged_headers(request.headers)) {
    if (name.starts_with("x-amz-")) text += fmt::format("{}:{}\n", name, value);
  }
  text += percent_encode_path(path);
  char separator = '?';
  for (const auto& [name, value] : query) {
    if (!is_sigv2_subresource(name)) continue;
    text += fmt::format("{}{}{}{}", std::exchange(separator, '&'), name, value.empty() ? "" : "=", value);
  }
  return text;
}

Parameters merged_headers(const Headers& headers) {
  Parameters merged;
  for (const auto& [name, value] : headers) {
    const auto [entry, is_new] = merged.emplace(boost::to_lower_copy(name, std::locale::classic()), value);
    if (!is_new) entry->second += "," + value;
  }
  return merged;
}

}  // namespace clary::net
