#include "api/s3/payload.h"

#include "api/numbers.h"
#include "base/base64.h"
#include "platform/service_error.h"

namespace clary::api::s3 {
namespace {

using platform::ServiceError;

void refuse_if_too_large(int64_t size) {
  if (size <= max_upload_bytes) return;
  throw ServiceError(400, "EntityTooLarge", "one request may upload {} bytes; use a multipart upload",
                     max_upload_bytes);
}

}  // namespace

Payload::Payload(const net::Parameters& headers, const Signature& signature, const std::string& secret_key)
    : headers_(headers) {
  const std::string form = header("x-amz-content-sha256");
  if (form.size() == 64) {
    sha256_.emplace(HashKind::sha256);
  } else if (form == "STREAMING-UNSIGNED-PAYLOAD-TRAILER") {
    chunks_.emplace();
  } else if (form == "STREAMING-AWS4-HMAC-SHA256-PAYLOAD" ||
             form == "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER") {
    chunks_.emplace(net::Signer(secret_key, signature.scope()), signature.value());
  } else if (!form.empty() && form != "UNSIGNED-PAYLOAD") {
    throw ServiceError(400, "InvalidArgument", "x-amz-content-sha256 cannot be {}", form);
  }
  announced_size_ = parse_count(header(chunks_ ? "x-amz-decoded-content-length" : "content-length"));
  refuse_if_too_large(announced_size_.value_or(0));
  if (headers.contains("content-md5")) {
    if (header("content-md5").size() != 24)
      throw ServiceError(400, "InvalidDigest", "Content-MD5 must be 16 bytes in base64");
    md5_.emplace(HashKind::md5);
  }
}

void Payload::expect_checksum(const ChecksumAlgorithm* required) {
  for (const ChecksumAlgorithm* named :
       {required, checksum_in(headers_).algorithm, checksum_algorithm(header("x-amz-trailer")),
        checksum_algorithm(header("x-amz-sdk-checksum-algorithm"))}) {
    if (named == nullptr) continue;
    if (algorithm_ != nullptr && algorithm_ != named) {
      throw ServiceError(400, "InvalidRequest", "the checksum must be {}, not {}", algorithm_->name,
                         named->name);
    }
    algorithm_ = named;
  }
  if (algorithm_ != nullptr) checksum_.emplace(algorithm_->kind);
}

void Payload::feed(std::string_view bytes, const ChunkDecoder::Sink& sink) {
  const auto pass_on = [&](std::string_view content) {
    take_content(content);
    sink(content);
  };
  chunks_ ? chunks_->feed(bytes, pass_on) : pass_on(bytes);
}

void Payload::take_content(std::string_view content) {
  size_ += std::ssize(content);
  refuse_if_too_large(size_);
  for (std::optional<Hash>* hash : {&sha256_, &md5_, &checksum_}) {
    if (*hash) (*hash)->update(content);
  }
}

Checksum Payload::finish() {
  const net::Parameters trailer = chunks_ ? chunks_->finish() : net::Parameters();
  if (announced_size_.value_or(size_) != size_) {
    throw ServiceError(400, "IncompleteBody", "{} bytes arrived, not {}", size_, *announced_size_);
  }
  if (sha256_ && to_hex(sha256_->finish()) != header("x-amz-content-sha256")) {
    throw ServiceError(400, "XAmzContentSHA256Mismatch", "the body is not the one that was signed");
  }
  if (md5_ && encode_base64(md5_->finish()) != header("content-md5")) {
    throw ServiceError(400, "BadDigest", "the body does not match its Content-MD5");
  }
  if (algorithm_ == nullptr) return {};
  const std::string in_trailer = net::parameter(trailer, algorithm_->header);
  if (headers_.contains("x-amz-trailer") && in_trailer.empty()) {
    throw ServiceError(400, "MalformedTrailerError", "the body's trailer lacks {}", algorithm_->header);
  }
  Checksum computed = finish_checksum(*algorithm_, *checksum_);
  require_checksum(computed, header(algorithm_->header));
  require_checksum(computed, in_trailer);
  return computed;
}

}  // namespace clary::api::s3
