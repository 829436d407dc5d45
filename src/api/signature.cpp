#include "api/signature.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "api/numbers.h"
#include "base/base64.h"
#include "base/hash.h"
#include "platform/identity.h"
#include "platform/service_error.h"

namespace clary::api {
namespace {

using platform::ServiceError;

constexpr Milliseconds max_skew = 15 * 60 * 1000;
constexpr int64_t max_presigned_seconds = 7 * 24 * 3600;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (const auto piece : std::views::split(text, separator)) pieces.emplace_back(piece.begin(), piece.end());
  return pieces;
}

bool belongs_to_signature(std::string_view name) {
  static const std::set<std::string_view> names{"X-Amz-Algorithm",  "X-Amz-Content-Sha256",
                                                "X-Amz-Credential", "X-Amz-Date",
                                                "X-Amz-Expires",    "X-Amz-Security-Token",
                                                "X-Amz-Signature",  "X-Amz-SignedHeaders",
                                                "AWSAccessKeyId",   "Expires",
                                                "Signature"};
  return names.contains(name);
}

bool stands_for_header(std::string_view name) {
  return name.starts_with("x-amz-") || name == "content-type" || name == "content-md5";
}

}  // namespace

Signature::Signature(const net::Request& head) : query_(net::parse_parameters(head.query)) {
  if (!head.header("Authorization").empty()) {
    read_header(head);
  } else if (query_.contains("X-Amz-Signature")) {
    read_presigned();
  } else if (query_.contains("Signature")) {
    read_presigned_v2();
  } else {
    throw ServiceError(403, "MissingAuthenticationToken",
                       "the request is not signed; `clary env` gives clients this server's keys");
  }
}

void Signature::read_header(const net::Request& head) {
  std::string_view text = head.header("Authorization");
  if (!text.starts_with(net::sigv4_algorithm)) throw_malformed("only AWS4-HMAC-SHA256 is supported");
  text.remove_prefix(net::sigv4_algorithm.size());
  net::Parameters fields;
  for (std::string& field : split(text, ',')) {
    std::erase(field, ' ');
    const size_t equals = field.find('=');
    fields[field.substr(0, equals)] = field.substr(equals + 1);
  }
  value_ = fields["Signature"];
  read_v4(fields["Credential"], fields["SignedHeaders"], head.header("X-Amz-Date"));
  expires_ = signed_at_ + max_skew;
}

void Signature::read_presigned() {
  form_ = Form::presigned;
  value_ = query_.extract("X-Amz-Signature").mapped();
  const auto field = [this](std::string_view name) { return net::parameter(query_, name); };
  if (field("X-Amz-Algorithm") != net::sigv4_algorithm) throw_malformed("only AWS4-HMAC-SHA256 is supported");
  read_v4(field("X-Amz-Credential"), field("X-Amz-SignedHeaders"), field("X-Amz-Date"));
  const std::optional<int64_t> seconds = parse_count(field("X-Amz-Expires"));
  if (!seconds || *seconds > max_presigned_seconds)
    throw_malformed("X-Amz-Expires must be a week at most, in seconds");
  expires_ = signed_at_ + *seconds * 1000;
}

void Signature::read_presigned_v2() {
  form_ = Form::presigned_v2;
  value_ = net::parameter(query_, "Signature");
  access_key_ = net::parameter(query_, "AWSAccessKeyId");
  scope_ = {.region = std::string(platform::region), .service = "s3"};
  const std::optional<int64_t> seconds = parse_count(net::parameter(query_, "Expires"));
  if (!seconds) throw_malformed("Expires must be a time in seconds since 1970");
  expires_ = std::min(*seconds, INT64_MAX / 1000) * 1000;
}

void Signature::read_v4(std::string_view credential, std::string_view signed_headers, std::string_view time) {
  const std::optional<Milliseconds> signed_at = parse_time(time, net::sigv4_time_format);
  if (!signed_at) throw_malformed("X-Amz-Date must be a time such as 20240131T235959Z");
  const std::vector<std::string> parts = split(credential, '/');
  if (parts.size() != 5 || parts[1] != time.substr(0, 8) || parts[4] != "aws4_request") {
    throw_malformed(
        "the credential must be KEY/DATE/REGION/SERVICE/aws4_request, with the date of X-Amz-Date");
  }
  signed_at_ = *signed_at;
  access_key_ = parts[0];
  scope_ = {.time = std::string(time), .region = parts[2], .service = parts[3]};
  signed_headers_ = split(signed_headers, ';');
  if (std::ranges::count(signed_headers_, "host") == 0) throw_malformed("Host must be a signed header");
}

void Signature::throw_malformed(std::string_view reason) const {
  throw ServiceError(400,
                     is_presigned() ? "AuthorizationQueryParametersError" : "AuthorizationHeaderMalformed",
                     "the signature is malformed: {}", reason);
}

net::Parameters Signature::operation_query() const {
  net::Parameters query = query_;
  if (is_presigned()) {
    std::erase_if(query, [](const auto& entry) {
      return belongs_to_signature(entry.first) || stands_for_header(entry.first);
    });
  }
  return query;
}

net::Headers Signature::operation_headers(const net::Request& head) const {
  net::Headers headers = head.headers;
  for (const auto& [name, value] : query_) {
    if (is_presigned() && stands_for_header(name) && head.header(name).empty())
      headers.emplace_back(name, value);
  }
  return headers;
}

void Signature::check_claims(const net::Request& head, Milliseconds now) const {
  // A presigned URL does not cover the body, which for the other services is the whole call.
  if (is_presigned() && scope_.service != "s3")
    throw ServiceError(403, "AccessDenied", "only S3 takes presigned URLs");
  if (is_presigned() && now > expires_) {
    throw ServiceError(403, "AccessDenied", "Request has expired: the URL was valid until {}",
                       format_time(expires_));
  }
  if (now > expires_ || now < signed_at_ - max_skew) {
    throw ServiceError(403, "RequestTimeTooSkewed",
                       "Signature expired: it is dated {}, over 15 minutes from the server's {}",
                       format_time(signed_at_), format_time(now));
  }
  if (form_ == Form::presigned_v2) return;
  for (const auto& [name, value] : net::merged_headers(head.headers)) {
    // The payload's hash has a line of its own in what is signed.
    if (name.starts_with("x-amz-") && name != "x-amz-content-sha256" &&
        std::ranges::count(signed_headers_, name) == 0) {
      throw ServiceError(403, "AccessDenied", "the header {} is not signed", name);
    }
  }
}

bool Signature::matches_v2(const net::Request& head, const std::string& secret_key) const {
  const net::Request whole{.method = head.method, .headers = operation_headers(head)};
  const auto matches = [&](const std::string& path) {
    return equal_in_constant_time(
        value_, encode_base64(hmac(HashKind::sha1, secret_key, net::sigv2_text(whole, path, query_))));
  };
  // botocore signs a bucket's path with a closing slash, and sends it without.
  return matches(head.path) || (head.path.find('/', 1) == std::string::npos && matches(head.path + "/"));
}

void Signature::verify(const net::Request& head, const std::string& secret_key,
                       std::string_view payload_hash) const {
  const bool matches =
      form_ == Form::presigned_v2
          ? matches_v2(head, secret_key)
          : equal_in_constant_time(
                value_,
                net::Signer(secret_key, scope_).sign_request(head, query_, signed_headers_, payload_hash));
  if (!matches) {
    throw ServiceError(
        403, "SignatureDoesNotMatch",
        "the signature does not match the request; `clary env` gives clients this server's keys");
  }
}

}  // namespace clary::api
