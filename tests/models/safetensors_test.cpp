#include "models/safetensors.h"

#include <cmath>
#include <fstream>

#include "support/errors.h"
#include "support/properties.h"

namespace clary::models {
namespace {

using testing::HasSubstr;

std::string file_of(const std::string& header, const std::string& data) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

class Safetensors : public testing::Test {
 protected:
  SafetensorsReader open(const std::string& contents) {
    std::ofstream(path, std::ios::binary) << contents;
    return SafetensorsReader({path});
  }
  std::string error_of(const std::string& contents) {
    return input_error_of([&] { open(contents); });
  }

  TemporaryDirectory folder;
  fs::path path = folder.path() / "model.safetensors";
  std::string valid = file_of(
      R"({"a":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]},"b":{"dtype":"I8","shape":[3],"data_offsets":[8,11]}})",
      "12345678abc");
};

TEST_F(Safetensors, ReadsWhatItWrote) {
  std::vector<float> values{1, -2, 3.5F, 4, 5, 6};
  std::vector<float> copy(values.size());
  write_safetensors(path, {{"w", {2, 3}, {values.data(), nn::Type::f32, 2, 3}}}, {{"note", "東京"}});
  const SafetensorsReader reader({path});
  reader.read("w", {copy.data(), nn::Type::f32, 2, 3});
  EXPECT_EQ(copy, values);
  EXPECT_EQ(reader.entries().at("w").shape, (Shape{2, 3}));
  EXPECT_EQ(reader.metadata().at("note"), "東京");
}

TEST_F(Safetensors, WidensHalves) {
  const std::vector<uint16_t> bits{0x3C00, 0xC100, 0x7BFF, 0x0001, 0xFC00};
  std::vector<float> values(bits.size());
  open(file_of(R"({"h":{"dtype":"F16","shape":[5],"data_offsets":[0,10]}})",
               {reinterpret_cast<const char*>(bits.data()), 10}))
      .read("h", {values.data(), nn::Type::f32, 1, 5});
  EXPECT_THAT(values, testing::ElementsAre(1, -2.5F, 65504, 0x1p-24F, -INFINITY));
}

TEST_F(Safetensors, EveryTruncationIsNamedAsOne) {
  for (size_t size = 0; size < valid.size(); ++size)
    EXPECT_THAT(error_of(valid.substr(0, size)), HasSubstr("truncated"));
}

TEST_F(Safetensors, NamesEachInconsistency) {
  EXPECT_THAT(error_of(file_of(R"({"a":{"dtype":"F32","shape":[3],"data_offsets":[0,8]}})", "12345678")),
              HasSubstr("shape of a"));
  EXPECT_THAT(error_of(file_of(R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}})", "12345678")),
              HasSubstr("gaps"));
  EXPECT_THAT(error_of(valid + "x"), HasSubstr("too long"));
  EXPECT_THAT(error_of("version https://git-lfs.github.com/spec/v1"), HasSubstr("git lfs pull"));
}

RC_GTEST_FIXTURE_PROP(Safetensors, ADamagedFileIsRefusedOrStaysWithinItself, (size_t position, char byte)) {
  valid[position % valid.size()] = byte;
  if (error_of(valid) != "(no error)") return;
  const SafetensorsReader reader = open(valid);
  for (const auto& [name, entry] : reader.entries()) RC_ASSERT(entry.offset < valid.size());
}

}  // namespace
}  // namespace clary::models
