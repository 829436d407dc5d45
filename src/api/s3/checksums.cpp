#include "api/s3/checksums.h"

#include "base/base64.h"
#include "base/unicode.h"
#include "net/http.h"
#include "platform/service_error.h"

namespace clary::api::s3 {

using platform::ServiceError;

const ChecksumAlgorithm* checksum_algorithm(std::string_view name) {
  if (name.empty()) return nullptr;
  const std::string folded = fold_case(to_valid_utf8(name));
  for (const ChecksumAlgorithm& algorithm : checksum_algorithms) {
    if (folded == algorithm.header || "x-amz-checksum-" + folded == algorithm.header) return &algorithm;
  }
  throw ServiceError(501, "NotImplemented", "Clary does not have the checksum {}", name);
}

Checksum checksum_in(const net::Parameters& headers) {
  Checksum checksum;
  for (const ChecksumAlgorithm& algorithm : checksum_algorithms) {
    if (!headers.contains(algorithm.header)) continue;
    if (checksum.algorithm != nullptr)
      throw ServiceError(400, "InvalidRequest", "a request may have only one checksum header");
    checksum = {&algorithm, headers.at(algorithm.header)};
  }
  return checksum;
}

Checksum finish_checksum(const ChecksumAlgorithm& algorithm, Hash& hash) {
  return {&algorithm, encode_base64(hash.finish())};
}

void require_checksum(const Checksum& computed, std::string_view given) {
  // Clients may leave out the number of parts.
  if (given.empty() || given == computed.value || given == computed.value.substr(0, computed.value.find('-')))
    return;
  throw ServiceError(400, "BadDigest", "the {} of what arrived is {}, not {}", computed.algorithm->name,
                     computed.value, given);
}

Checksum join_checksums(const ChecksumAlgorithm& algorithm, bool full_object,
                        const std::vector<platform::Part>& parts) {
  std::string joined;
  for (const platform::Part& part : parts) {
    const std::string digest = decode_base64(part.checksum, "a part's checksum");
    if (full_object) {
      joined = join_crcs(algorithm.kind, joined, digest, part.size);
    } else {
      joined += digest;
    }
  }
  if (full_object) return {&algorithm, encode_base64(joined)};
  return {&algorithm, fmt::format("{}-{}", encode_base64(hash_of(algorithm.kind, joined)), parts.size())};
}

void set_checksum(platform::Attributes& attributes, const Checksum& checksum) {
  std::erase_if(attributes, [](const auto& entry) { return entry.first.starts_with("x-amz-checksum-"); });
  if (checksum.algorithm == nullptr) return;
  attributes[checksum.algorithm->header] = checksum.value;
  attributes[checksum_type_header] =
      checksum.value.find('-') == std::string::npos ? "FULL_OBJECT" : "COMPOSITE";
}

}  // namespace clary::api::s3
