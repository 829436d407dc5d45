#include "api/protocols.h"
#include "api/s3/aws_chunked.h"
#include "api/s3/object_headers.h"
#include "support/errors.h"
#include "support/properties.h"

namespace clary::api {
namespace {

using s3::ByteRange;
using testing::HasSubstr;

std::string form(std::string_view text) { return to_json(form_to_json(net::parse_parameters(text))); }

TEST(QueryProtocol, ReadsListsInTheOrderOfTheirNumbers) {
  std::string text = "D.member.1.Name=a+b&D.member.1.Value=%26";
  for (int number = 1; number <= 10; ++number) text += fmt::format("&N.member.{}={}", number, number % 10);
  EXPECT_EQ(form(text),
            R"({"D":[{"Name":"a b","Value":"&"}],"N":["1","2","3","4","5","6","7","8","9","0"]})");
}

TEST(QueryProtocol, RefusesFormsThatHaveNoShape) {
  EXPECT_THAT(input_error_of([] { form("A.member.999999999=x"); }), HasSubstr("without gaps"));
  EXPECT_THAT(input_error_of([] { form("A=x&A.B=y"); }), HasSubstr("A.B lies inside"));
  EXPECT_THAT(input_error_of([] { form("A=x&A=y"); }), HasSubstr("twice"));
  EXPECT_THAT(input_error_of([] { form("A" + std::string(9999, '.')); }), HasSubstr("too deeply"));
  EXPECT_THAT(input_error_of([] { form("A=%ff"); }), HasSubstr("UTF-8"));
}

TEST(Xml, WritesBothKindsOfList) {
  const json::object content{{"A", json::array{1, "<"}}, {"Absent", nullptr}, {"B", true}};
  EXPECT_THAT(to_xml("R", "n", content, XmlLists::repeated),
              testing::EndsWith(R"(<R xmlns="n"><A>1</A><A>&lt;</A><B>true</B></R>)"));
  EXPECT_THAT(to_xml("R", "", content, XmlLists::members),
              HasSubstr("<A><member>1</member><member>&lt;</member></A>"));
}

TEST(Xml, KeepsSpacesAndRefusesWhatIsMalformed) {
  EXPECT_EQ(xml_text(parse_xml("<R><Key> </Key></R>", "R"), "Key"), " ");
  EXPECT_THAT(input_error_of([] { parse_xml("<R><a></R>", "R"); }), HasSubstr("not as expected"));
  std::string deep;
  for (int level = 0; level < 100; ++level) deep = fmt::format("<R>{}</R>", deep);
  EXPECT_THAT(input_error_of([&] { parse_xml(deep, "R"); }), HasSubstr("too deeply"));
}

RC_GTEST_PROP(Url, AnyBytesSurviveEncoding, (const std::string& name, const std::string& value)) {
  RC_ASSERT(
      net::parse_parameters(net::percent_encode(name) + "=" + net::percent_encode_path(value)).at(name) ==
      value);
}

TEST(Range, IsClippedIgnoredOrRefusedAsHttpSays) {
  EXPECT_EQ(s3::parse_range("bytes=2-4", 10), (ByteRange{2, 3}));
  EXPECT_EQ(s3::parse_range("bytes=2-", 10), (ByteRange{2, 8}));
  EXPECT_EQ(s3::parse_range("bytes=-30", 10), (ByteRange{0, 10}));
  EXPECT_EQ(s3::parse_range("bytes=9-9223372036854775807", 10), (ByteRange{9, 1}));
  for (const char* ignored : {"", "bytes=-", "bytes=4-2", "bytes=0-1,3-4", "lines=1-2", "bytes=1--2"}) {
    EXPECT_EQ(s3::parse_range(ignored, 10), std::nullopt) << ignored;
  }
  for (const char* refused : {"bytes=10-", "bytes=-0"}) {
    EXPECT_THAT(input_error_of([&] { s3::parse_range(refused, 10); }), HasSubstr("outside"));
  }
}

RC_GTEST_PROP(ChunkDecoder, IsIndifferentToHowBytesArrive, (const std::vector<std::string>& chunks)) {
  std::string content;
  std::string framed;
  for (const std::string& chunk : chunks) {
    if (!chunk.empty()) framed += fmt::format("{:x}\r\n{}\r\n", chunk.size(), chunk);
    content += chunk;
  }
  s3::ChunkDecoder decoder;
  std::string decoded;
  const auto keep = [&](std::string_view bytes) { decoded += bytes; };
  const size_t step = *rc::gen::inRange(1, 50);
  for (size_t at = 0; at < framed.size(); at += step) decoder.feed(framed.substr(at, step), keep);
  RC_ASSERT_THROWS_AS(decoder.finish(), InputError);
  decoder.feed("0\r\nX-Sum: abc=\r\n\r\n", keep);
  RC_ASSERT(decoder.finish().at("x-sum") == "abc=");
  RC_ASSERT(decoded == content);
}

}  // namespace
}  // namespace clary::api
