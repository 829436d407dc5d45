#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/hash.h"
#include "net/aws_signing.h"

namespace clary::api::s3 {

// Takes the aws-chunked framing off a body as it arrives. A chunk's bytes are passed on before its
// signature is checked, so nothing may be kept until finish() has returned.
class ChunkDecoder {
 public:
  using Sink = std::function<void(std::string_view)>;

  ChunkDecoder() = default;
  // For signed chunks.
  ChunkDecoder(net::Signer signer, std::string request_signature)
      : signer_(std::move(signer)), previous_signature_(std::move(request_signature)) {}

  void feed(std::string_view bytes, const Sink& sink);
  // The trailer's fields, by lower-case name.
  net::Parameters finish();

 private:
  enum class Expecting { size, data, end_of_data, trailer };

  void take_line(const std::string& line);
  void start_chunk(std::string_view line);
  void check_chunk();
  void check_signature(const std::string& expected, const std::string& given);

  std::optional<net::Signer> signer_;
  std::string previous_signature_;
  std::string chunk_signature_;
  Hash chunk_hash_{HashKind::sha256};
  Expecting expecting_ = Expecting::size;
  int64_t left_in_chunk_ = 0;
  std::string line_;
  net::Headers trailer_;
};

}  // namespace clary::api::s3
