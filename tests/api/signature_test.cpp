#include "api/signature.h"

#include "api/s3/aws_chunked.h"
#include "platform/service_error.h"
#include "support/errors.h"
#include "support/properties.h"

// The keys, requests and signatures are the worked examples of AWS's documentation.
namespace clary::api {
namespace {

using testing::HasSubstr;

const std::string secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY";
const std::string empty_hash = to_hex(hash_of(HashKind::sha256, ""));
const net::SigningScope scope{"20130524T000000Z", "us-east-1", "s3"};
const Milliseconds signed_at = parse_time("2013-05-24T00:00:00Z").value();
constexpr Milliseconds minute = 60'000;

std::string verdict(const net::Request& request, std::string_view payload_hash,
                    Milliseconds now = signed_at) {
  try {
    const Signature signature(request);
    signature.check_claims(request, now);
    signature.verify(request, secret, payload_hash);
    return "accepted";
  } catch (const platform::ServiceError& error) {
    return error.code;
  }
}

net::Request ranged_get() {
  return {.method = "GET",
          .path = "/test.txt",
          .headers = {{"Authorization",
                       "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,"
                       "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,"
                       "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"},
                      {"Host", "examplebucket.s3.amazonaws.com"},
                      {"Range", "bytes=0-9"},
                      {"x-amz-content-sha256", empty_hash},
                      {"X-Amz-Date", scope.time}}};
}

TEST(Signature, InAHeaderLastsFifteenMinutesEitherWay) {
  EXPECT_EQ(verdict(ranged_get(), empty_hash, signed_at + 15 * minute), "accepted");
  EXPECT_EQ(verdict(ranged_get(), empty_hash, signed_at - 15 * minute), "accepted");
  EXPECT_EQ(verdict(ranged_get(), empty_hash, signed_at + 16 * minute), "RequestTimeTooSkewed");
  EXPECT_EQ(verdict(ranged_get(), empty_hash, signed_at - 16 * minute), "RequestTimeTooSkewed");
}

TEST(Signature, InAUrlLastsAsLongAsItSays) {
  const net::Request request{
      .method = "GET",
      .path = "/test.txt",
      .query =
          "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=AKIAIOSFODNN7EXAMPLE%2F20130524%2Fus-east-1%"
          "2Fs3%2F"
          "aws4_request&X-Amz-Date=20130524T000000Z&X-Amz-Expires=86400&X-Amz-SignedHeaders=host&"
          "X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404",
      .headers = {{"Host", "examplebucket.s3.amazonaws.com"}}};
  EXPECT_EQ(verdict(request, "UNSIGNED-PAYLOAD", signed_at + 1440 * minute), "accepted");
  EXPECT_EQ(verdict(request, "UNSIGNED-PAYLOAD", signed_at + 1441 * minute), "AccessDenied");
}

RC_GTEST_PROP(Signature, NoSignedHeaderCanChange, (char byte)) {
  net::Request request = ranged_get();
  std::string& value = request.headers[*rc::gen::inRange<size_t>(1, request.headers.size())].second;
  char& changed = value[*rc::gen::inRange<size_t>(0, value.size())];
  RC_PRE(changed != byte);
  changed = byte;
  RC_ASSERT(verdict(request, empty_hash) != "accepted");
}

RC_GTEST_PROP(Signature, ACutAuthorizationIsRefused, ()) {
  net::Request request = ranged_get();
  std::string& value = request.headers[0].second;
  value.resize(*rc::gen::inRange<size_t>(0, value.size()));
  RC_ASSERT(verdict(request, empty_hash) != "accepted");
}

std::string decode_signed_example(const std::string& last_data, const std::string& checksum) {
  s3::ChunkDecoder decoder(net::Signer(secret, scope),
                           "106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e");
  std::string content;
  decoder.feed(
      "10000;chunk-signature=b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2\r\n" +
          std::string(65536, 'a') +
          "\r\n400;chunk-signature=1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7\r\n" +
          last_data +
          "\r\n0;chunk-signature=2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992\r\n"
          "x-amz-checksum-crc32c:" +
          checksum +
          "\r\nx-amz-trailer-signature:"
          "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n\r\n",
      [&](std::string_view bytes) { content += bytes; });
  decoder.finish();
  return content;
}

TEST(ChunkDecoder, ChecksTheSignaturesOfChunksAndTrailer) {
  EXPECT_TRUE(decode_signed_example(std::string(1024, 'a'), "sOO8/Q==") == std::string(66560, 'a'));
  EXPECT_THAT(input_error_of([] { decode_signed_example(std::string(1024, 'b'), "sOO8/Q=="); }),
              HasSubstr("does not match"));
  EXPECT_THAT(input_error_of([] { decode_signed_example(std::string(1024, 'a'), "AAAAAA=="); }),
              HasSubstr("does not match"));
}

}  // namespace
}  // namespace clary::api
