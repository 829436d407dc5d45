#include "api/s3/aws_chunked.h"

#include "api/numbers.h"
#include "platform/service_error.h"

namespace clary::api::s3 {
namespace {

constexpr size_t max_line_bytes = 1024;
constexpr size_t max_trailer_fields = 8;

[[noreturn]] void throw_broken(std::string_view reason) {
  throw platform::ServiceError(400, "IncompleteBody", "the aws-chunked body is broken: {}", reason);
}

std::string trimmed(std::string_view text) {
  constexpr std::string_view space = " \r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(space) + 1));
}

}  // namespace

void ChunkDecoder::feed(std::string_view bytes, const Sink& sink) {
  while (!bytes.empty()) {
    if (expecting_ == Expecting::data) {
      const std::string_view data = bytes.substr(0, left_in_chunk_);
      if (signer_) chunk_hash_.update(data);
      sink(data);
      bytes.remove_prefix(data.size());
      left_in_chunk_ -= std::ssize(data);
      if (left_in_chunk_ == 0) expecting_ = Expecting::end_of_data;
      continue;
    }
    const size_t end = bytes.find('\n');
    line_.append(bytes.substr(0, end));
    if (line_.size() > max_line_bytes) throw_broken("a line is too long");
    if (end == std::string::npos) return;
    bytes.remove_prefix(end + 1);
    take_line(trimmed(std::exchange(line_, "")));
  }
}

void ChunkDecoder::take_line(const std::string& line) {
  if (expecting_ == Expecting::size) return start_chunk(line);
  if (expecting_ == Expecting::end_of_data) {
    if (!line.empty()) throw_broken("a chunk is longer than it says");
    check_chunk();
    expecting_ = Expecting::size;
  } else if (!line.empty()) {
    const size_t colon = line.find(':');
    if (colon == std::string::npos || trailer_.size() == max_trailer_fields)
      throw_broken("its trailer is malformed");
    trailer_.emplace_back(line.substr(0, colon), trimmed(line.substr(colon + 1)));
  }
}

void ChunkDecoder::start_chunk(std::string_view line) {
  constexpr std::string_view label = ";chunk-signature=";
  const size_t size_end = line.find(label);
  const std::optional<int64_t> size = parse_count(line.substr(0, size_end), 16);
  if (!size) throw_broken("a chunk has no size");
  chunk_signature_ = size_end == std::string::npos ? "" : line.substr(size_end + label.size());
  left_in_chunk_ = *size;
  expecting_ = *size > 0 ? Expecting::data : Expecting::trailer;
  if (*size == 0) check_chunk();
}

void ChunkDecoder::check_chunk() {
  if (!signer_) return;
  const std::string hash = to_hex(std::exchange(chunk_hash_, Hash(HashKind::sha256)).finish());
  check_signature(signer_->sign_chunk(previous_signature_, hash), chunk_signature_);
}

void ChunkDecoder::check_signature(const std::string& expected, const std::string& given) {
  if (!equal_in_constant_time(expected, given)) {
    throw platform::ServiceError(403, "SignatureDoesNotMatch", "a signature within the body does not match");
  }
  previous_signature_ = expected;
}

net::Parameters ChunkDecoder::finish() {
  if (expecting_ != Expecting::trailer || !line_.empty()) throw_broken("it ends too soon");
  net::Parameters fields = net::merged_headers(trailer_);
  const auto signature = fields.extract("x-amz-trailer-signature");
  if (signer_ && !fields.empty()) {
    std::string text;
    for (const auto& [name, value] : fields) text += fmt::format("{}:{}\n", name, value);
    check_signature(signer_->sign_trailer(previous_signature_, text), signature ? signature.mapped() : "");
  }
  return fields;
}

}  // namespace clary::api::s3
