#pragma once

#include <string>
#include <vector>

#include "base/time.h"
#include "net/aws_signing.h"

namespace clary::api {

// The signature that a request carries. Refusals are ServiceErrors with S3's codes.
class Signature {
 public:
  // Refuses a request with none, or with a malformed one.
  explicit Signature(const net::Request& head);

  const std::string& access_key() const { return access_key_; }
  const net::SigningScope& scope() const { return scope_; }
  const std::string& value() const { return value_; }
  bool is_presigned() const { return form_ != Form::header; }

  // The query, less the signature's parameters and the headers that a presigned URL keeps there.
  net::Parameters operation_query() const;
  // The request's, and those from a presigned URL's query.
  net::Headers operation_headers(const net::Request& head) const;

  // What needs neither secret nor body: it is current, and covers every header that matters.
  void check_claims(const net::Request& head, Milliseconds now) const;
  void verify(const net::Request& head, const std::string& secret_key, std::string_view payload_hash) const;

 private:
  enum class Form { header, presigned, presigned_v2 };

  void read_header(const net::Request& head);
  void read_presigned();
  void read_presigned_v2();
  void read_v4(std::string_view credential, std::string_view signed_headers, std::string_view time);
  bool matches_v2(const net::Request& head, const std::string& secret_key) const;
  [[noreturn]] void throw_malformed(std::string_view reason) const;

  Form form_ = Form::header;
  net::Parameters query_;
  std::string access_key_;
  net::SigningScope scope_;
  std::vector<std::string> signed_headers_;
  std::string value_;
  Milliseconds signed_at_ = 0;
  Milliseconds expires_ = 0;
};

}  // namespace clary::api
