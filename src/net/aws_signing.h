#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "net/http.h"
#include "net/url.h"

// The arithmetic of AWS's signatures, for both signing and checking.
namespace clary::net {

inline constexpr std::string_view sigv4_algorithm = "AWS4-HMAC-SHA256";
inline constexpr const char* sigv4_time_format = "%Y%m%dT%H%M%SZ";

struct SigningScope {
  std::string time;  // In sigv4_time_format.
  std::string region;
  std::string service;
};

// Signature Version 4. Signatures and hashes are lower-case hex.
class Signer {
 public:
  Signer(std::string_view secret_key, SigningScope scope);

  // `query` is the request's, less any signature in it. `signed_headers` are lower case and sorted.
  std::string sign_request(const Request& request, const Parameters& query,
                           const std::vector<std::string>& signed_headers,
                           std::string_view payload_hash) const;

  // In an aws-chunked body each signature covers the one before, starting with the request's.
  std::string sign_chunk(std::string_view previous, std::string_view chunk_hash) const;
  std::string sign_trailer(std::string_view previous, std::string_view trailer) const;

  // The Authorization header that signs the request's body and all its headers.
  std::string authorization(std::string_view access_key, const Request& request) const;

 private:
  std::string sign(std::string_view algorithm_suffix, std::string_view content) const;

  SigningScope scope_;
  std::string scope_text_;
  std::string key_;
};

// What S3's Signature Version 2 signs in a presigned URL: the form that boto3 gives one by default.
std::string sigv2_text(const Request& request, std::string_view path, const Parameters& query);

// By lower-case name, with the values of a repeated header joined by commas.
Parameters merged_headers(const Headers& headers);

}  // namespace clary::net
