#include "base/hash.h"

#include <boost/crc.hpp>
#include <fmt/core.h>

#include "support/properties.h"

namespace clary {
namespace {

TEST(Hash, GivesThePublishedCheckValues) {
  EXPECT_EQ(to_hex(hash_of(HashKind::crc32, "123456789")), "cbf43926");
  EXPECT_EQ(to_hex(hash_of(HashKind::crc32c, "123456789")), "e3069283");
  EXPECT_EQ(to_hex(hash_of(HashKind::crc64nvme, "123456789")), "ae8b14860a799888");
  EXPECT_EQ(to_hex(hash_of(HashKind::md5, "")), "d41d8cd98f00b204e9800998ecf8427e");
}

RC_GTEST_PROP(Hash, Crc64AgreesWithBoost, (const std::string& bytes)) {
  boost::crc_optimal<64, 0xAD93D23594C93659, ~uint64_t{0}, ~uint64_t{0}, true, true> slow;
  slow.process_bytes(bytes.data(), bytes.size());
  RC_ASSERT(to_hex(hash_of(HashKind::crc64nvme, bytes)) == fmt::format("{:016x}", slow.checksum()));
}

RC_GTEST_PROP(Hash, CrcsJoin, (const std::string& first, const std::string& second)) {
  for (const HashKind kind : {HashKind::crc32, HashKind::crc32c, HashKind::crc64nvme}) {
    RC_ASSERT(join_crcs(kind, hash_of(kind, first), hash_of(kind, second), second.size()) ==
              hash_of(kind, first + second));
  }
}

}  // namespace
}  // namespace clary
