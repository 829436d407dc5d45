#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace clary {

enum class HashKind { md5, sha1, sha256, crc32, crc32c, crc64nvme };

// Digests are raw bytes; a CRC's are big-endian.
class Hash {
 public:
  explicit Hash(HashKind kind);

  void update(std::string_view bytes);
  // Ends the hash.
  std::string finish();

 private:
  HashKind kind_;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
  uint64_t crc_ = 0;
};

std::string hash_of(HashKind kind, std::string_view bytes);

bool is_crc(HashKind kind);
// The CRC of two byte strings joined, from the CRC of each. An empty `first` stands for no bytes.
std::string join_crcs(HashKind kind, std::string_view first, std::string_view second, uint64_t second_size);

// Not for CRCs.
std::string hmac(HashKind kind, std::string_view key, std::string_view message);
bool equal_in_constant_time(std::string_view left, std::string_view right);

// Lower case.
std::string to_hex(std::string_view bytes);
std::string from_hex(std::string_view hex);

// 32 hex digits that nobody can guess.
std::string random_id();

class Sha256 {
 public:
  void update(std::string_view bytes) { hash_.update(bytes); }
  // Lower-case hex. Ends the hash.
  std::string finish() { return to_hex(hash_.finish()); }

 private:
  Hash hash_{HashKind::sha256};
};

}  // namespace clary
