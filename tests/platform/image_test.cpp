#include "platform/environments/image.h"

#include "support/errors.h"

namespace clary::platform {
namespace {

const std::string registry = "registry.example:5000/";

std::string reading_of(const std::string& name) {
  const Image image = identify_image(registry + name, {});
  return fmt::format(
      "{} {} python {}{}{}", image.framework, format_version(image.framework_version),
      format_version(image.python_version), image.gpu ? " gpu" : "",
      image.transformers_version ? " transformers " + format_version(*image.transformers_version) : "");
}

TEST(ImageNames, GiveTheVersions) {
  const std::map<std::string, std::string> readings = {
      {"pytorch-training:1.6.0-cpu-py3", "pytorch 1.6.0 python 3"},
      {"pytorch-training:2.1.0-gpu-py310", "pytorch 2.1.0 python 3.10 gpu"},
      {"pytorch-inference:2.1-cpu-py310@sha256:00", "pytorch 2.1 python 3.10"},
      {"pytorch-inference-graviton:2.4.0-cpu-py311-ubuntu22.04-sagemaker", "pytorch 2.4.0 python 3.11"},
      {"pytorch-training@sha256:12", "pytorch  python "},
      {"sagemaker-pytorch:1.1.0-cpu-py2", "pytorch 1.1.0 python 2"},
      {"tensorflow-inference:2.13-cpu", "tensorflow 2.13 python "},
      {"sagemaker-tensorflow-scriptmode:1.12.0-gpu-py3", "tensorflow 1.12.0 python 3 gpu"},
      {"huggingface-pytorch-training:1.13.1-transformers4.26.0-gpu-py39-cu117-ubuntu20.04",
       "pytorch 1.13.1 python 3.9 gpu transformers 4.26.0"},
      {"huggingface-tensorflow-inference:2.6-transformers4.17-cpu-py38-ubuntu20.04",
       "tensorflow 2.6 python 3.8 transformers 4.17"}};
  for (const auto& [name, reading] : readings) EXPECT_EQ(reading_of(name), reading);
}

TEST(ImageNames, OnlyClaryIsBuiltInAndACatchAllLeavesItAlone) {
  const Settings settings{.images = {{.pattern = "clary:mine"}, {.pattern = "*"}}};
  for (const char* name : {"clary", "clary:0.1"}) EXPECT_TRUE(identify_image(name, settings).built_in);
  for (const char* name : {"clary:mine", "clary2", "someone/clary"})
    EXPECT_FALSE(identify_image(name, settings).built_in);
}

TEST(ImageNames, TheFirstMatchingMappingApplies) {
  const Settings settings{
      .images = {{.pattern = "pytorch-*:2.1*"}, {.pattern = "mine"}, {.pattern = registry + "*"}}};
  const auto pattern_for = [&](const std::string& name) {
    return identify_image(registry + name, settings).mapping.value().pattern;
  };
  EXPECT_EQ(pattern_for("pytorch-training:2.1.0-cpu-py310"), "pytorch-*:2.1*");
  EXPECT_EQ(pattern_for("pytorch-training:2x1"), registry + "*");
  EXPECT_EQ(pattern_for("mine:latest"), "mine");
  EXPECT_EQ(pattern_for("mine2"), registry + "*");
}

TEST(ImageNames, AnUnknownOneComesWithLinesThatWork) {
  const TemporaryDirectory folder;
  const fs::path file = folder.path() / "config.yaml";
  for (const std::string& name :
       {registry + "team/mine:1", std::string("pytorch-training-neuronx:2.1"), std::string(2000, 'x')}) {
    const std::string message = input_error_of([&] { identify_image(name, {.file = file}); });
    EXPECT_LT(message.size(), 900);
    EXPECT_THAT(message, testing::HasSubstr(file.string()));
    write_file(file, message.substr(message.find('\n') + 1));
    EXPECT_TRUE(identify_image(name, read_settings(file)).mapping);
  }
}

}  // namespace
}  // namespace clary::platform
