#pragma once

#include <optional>

#include "api/s3/aws_chunked.h"
#include "api/s3/checksums.h"
#include "api/signature.h"

namespace clary::api::s3 {

// Of one PutObject or one part.
inline constexpr int64_t max_upload_bytes = int64_t{5} << 30;

// Holds a request's body, as it arrives, to everything that the head said about it.
class Payload {
 public:
  // `headers` must outlive it.
  Payload(const net::Parameters& headers, const Signature& signature, const std::string& secret_key);

  // Computes and checks the checksum that the request names. If `required` is not null, it must be
  // that one, which is computed even if the request names none.
  void expect_checksum(const ChecksumAlgorithm* required);

  // Passes on the content, without its framing.
  void feed(std::string_view bytes, const ChunkDecoder::Sink& sink);
  // Throws unless all is as it was said to be.
  Checksum finish();

 private:
  std::string header(std::string_view name) const { return net::parameter(headers_, name); }
  void take_content(std::string_view content);

  const net::Parameters& headers_;
  std::optional<ChunkDecoder> chunks_;
  std::optional<int64_t> announced_size_;
  int64_t size_ = 0;
  std::optional<Hash> sha256_;
  std::optional<Hash> md5_;
  const ChecksumAlgorithm* algorithm_ = nullptr;
  std::optional<Hash> checksum_;
};

}  // namespace clary::api::s3
