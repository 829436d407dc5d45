#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/hash.h"
#include "net/url.h"
#include "platform/objects/multipart_uploads.h"

namespace clary::api::s3 {

struct ChecksumAlgorithm {
  HashKind kind;
  const char* name;
  const char* header;
  const char* element;
};

inline constexpr std::array<ChecksumAlgorithm, 5> checksum_algorithms{{
    {HashKind::crc32, "CRC32", "x-amz-checksum-crc32", "ChecksumCRC32"},
    {HashKind::crc32c, "CRC32C", "x-amz-checksum-crc32c", "ChecksumCRC32C"},
    {HashKind::crc64nvme, "CRC64NVME", "x-amz-checksum-crc64nvme", "ChecksumCRC64NVME"},
    {HashKind::sha1, "SHA1", "x-amz-checksum-sha1", "ChecksumSHA1"},
    {HashKind::sha256, "SHA256", "x-amz-checksum-sha256", "ChecksumSHA256"},
}};

inline constexpr const char* checksum_type_header = "x-amz-checksum-type";
inline constexpr const char* checksum_algorithm_header = "x-amz-checksum-algorithm";

struct Checksum {
  const ChecksumAlgorithm* algorithm = nullptr;  // Null for none.
  std::string value;                             // Base64.
};

// By its name in any case, or by its header. Null for an empty name.
const ChecksumAlgorithm* checksum_algorithm(std::string_view name);

// The one that a request's headers or an object's attributes give, if any.
Checksum checksum_in(const net::Parameters& headers);

Checksum finish_checksum(const ChecksumAlgorithm& algorithm, Hash& hash);

// A BadDigest error if a value was given and differs.
void require_checksum(const Checksum& computed, std::string_view given);

// A multipart object's, from those of its parts: as if computed over all the bytes, or else over the
// parts' checksums and followed by their number.
Checksum join_checksums(const ChecksumAlgorithm& algorithm, bool full_object,
                        const std::vector<platform::Part>& parts);

// Records it among an object's attributes, in place of any other.
void set_checksum(platform::Attributes& attributes, const Checksum& checksum);

}  // namespace clary::api::s3
