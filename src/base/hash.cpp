#include "base/hash.h"

#include <boost/algorithm/hex.hpp>
#include <boost/endian/conversion.hpp>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>

#include "base/error.h"

namespace clary {
namespace {

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// A reflected CRC, eight bytes a step. Boost's takes one byte a step and cannot join two CRCs, and
// no other library of Debian 12 has CRC-64/NVME.
class Crc {
 public:
  Crc(int bits, uint64_t polynomial) : bits_(bits), polynomial_(polynomial) {
    for (uint64_t byte = 0; byte < 256; ++byte) {
      uint64_t remainder = byte;
      for (auto& table : tables_) {
        for (int bit = 0; bit < 8; ++bit) remainder = times_x(remainder);
        table[byte] = remainder;
      }
    }
  }

  uint64_t extend(uint64_t crc, std::string_view bytes) const {
    const uint64_t ones = ~uint64_t{0} >> (64 - bits_);
    crc ^= ones;
    for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
      const uint64_t word = crc ^ boost::endian::load_little_u64(unsigned_bytes(bytes));
      crc = 0;
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) crc ^= tables_[7 - i][(word >> (8 * i)) & 255];
    }
    for (const unsigned char byte : bytes) crc = tables_[0][(crc ^ byte) & 255] ^ (crc >> 8);
    return crc ^ ones;
  }

  // Appending n bytes multiplies the first CRC by x to the power 8n.
  uint64_t join(uint64_t first, uint64_t second, uint64_t second_size) const {
    for (uint64_t power = one() >> 8; second_size != 0; second_size >>= 1, power = multiply(power, power)) {
      if (second_size & 1) first = multiply(first, power);
    }
    return first ^ second;
  }

  std::string digest(uint64_t crc) const {
    std::string bytes;
    for (int shift = bits_ - 8; shift >= 0; shift -= 8) bytes += static_cast<char>(crc >> shift);
    return bytes;
  }

 private:
  uint64_t one() const { return uint64_t{1} << (bits_ - 1); }
  uint64_t times_x(uint64_t value) const { return (value >> 1) ^ (value & 1 ? polynomial_ : 0); }

  uint64_t multiply(uint64_t left, uint64_t right) const {
    uint64_t product = 0;
    for (uint64_t term = one(); term != 0; term >>= 1, right = times_x(right)) {
      if (left & term) product ^= right;
    }
    return product;
  }

  int bits_;
  uint64_t polynomial_;
  std::array<std::array<uint64_t, 256>, 8> tables_;
};

const Crc& crc_of(HashKind kind) {
  static const Crc crc32(32, 0xEDB88320);
  static const Crc crc32c(32, 0x82F63B78);
  static const Crc crc64nvme(64, 0x9A6C9329AC4BC9B5);
  return kind == HashKind::crc32 ? crc32 : kind == HashKind::crc32c ? crc32c : crc64nvme;
}

uint64_t big_endian_value(std::string_view bytes) {
  uint64_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

const EVP_MD* algorithm_of(HashKind kind) {
  return kind == HashKind::md5 ? EVP_md5() : kind == HashKind::sha1 ? EVP_sha1() : EVP_sha256();
}

}  // namespace

bool is_crc(HashKind kind) { return kind >= HashKind::crc32; }

Hash::Hash(HashKind kind)
    : kind_(kind), context_(is_crc(kind) ? nullptr : EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!is_crc(kind) && (!context_ || EVP_DigestInit_ex(context_.get(), algorithm_of(kind), nullptr) != 1)) {
    throw Error("OpenSSL offers no {}", EVP_MD_get0_name(algorithm_of(kind)));
  }
}

void Hash::update(std::string_view bytes) {
  if (is_crc(kind_)) {
    crc_ = crc_of(kind_).extend(crc_, bytes);
  } else {
    EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  }
}

std::string Hash::finish() {
  if (is_crc(kind_)) return crc_of(kind_).digest(crc_);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
  return {digest.begin(), digest.begin() + size};
}

std::string hash_of(HashKind kind, std::string_view bytes) {
  Hash hash(kind);
  hash.update(bytes);
  return hash.finish();
}

std::string join_crcs(HashKind kind, std::string_view first, std::string_view second, uint64_t second_size) {
  const Crc& crc = crc_of(kind);
  return crc.digest(crc.join(big_endian_value(first), big_endian_value(second), second_size));
}

std::string hmac(HashKind kind, std::string_view key, std::string_view message) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (HMAC(algorithm_of(kind), key.data(), static_cast<int>(key.size()), unsigned_bytes(message),
           message.size(), digest.data(), &size) == nullptr) {
    throw Error("OpenSSL offers no HMAC");
  }
  return {digest.begin(), digest.begin() + size};
}

bool equal_in_constant_time(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

std::string to_hex(std::string_view bytes) { return boost::algorithm::hex_lower(std::string(bytes)); }

std::string from_hex(std::string_view hex) { return boost::algorithm::unhex(std::string(hex)); }

std::string random_id() {
  std::string bytes(16, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size())) != 1) {
    throw Error("OpenSSL has no random numbers");
  }
  return to_hex(bytes);
}

}  // namespace clary
