#include "platform/settings.h"

#include <cstdlib>

#include "support/errors.h"

namespace clary::platform {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class SettingsFile : public testing::Test {
 protected:
  Settings read(const std::string& text) {
    write_file(file_, text);
    return read_settings(file_);
  }

  TemporaryDirectory folder_;
  fs::path file_ = folder_.path() / "config.yaml";
};

TEST_F(SettingsFile, MissingOrEmptyGivesTheDefaults) {
  for (const Settings& settings : {read_settings(file_), read("# nothing\n"), read("images:\n")}) {
    EXPECT_EQ(settings.file, file_);
    EXPECT_FALSE(settings.cores);
    EXPECT_TRUE(settings.images.empty());
    EXPECT_EQ(settings.stop_grace_seconds, 120);
  }
}

TEST_F(SettingsFile, ReadsEveryKeyAndKeepsTheOrderOfImages) {
  const Settings settings = read(R"(
cores: 4
memory_gb: 7.5
stop_grace_seconds: 0
instance_types:
  ml.m5.large: {cores: 1, memory_gb: 2}
images:
  "z:*": {python: ~/env/bin/python, command: [./run, a/b], mounts: [data, /srv]}
  a: {conda: ../environment.yml, requirements: [numpy<2, ./local.whl]}
  plain:
)");
  const fs::path& folder = folder_.path();
  EXPECT_EQ(settings.cores, 4);
  EXPECT_EQ(settings.memory_gb, 7.5);
  EXPECT_EQ(settings.stop_grace_seconds, 0);
  EXPECT_EQ(settings.instance_types.at("ml.m5.large").memory_gb, 2);
  ASSERT_EQ(settings.images.size(), 3);
  EXPECT_EQ(settings.images[0].python, fs::path(std::getenv("HOME")) / "env/bin/python");
  EXPECT_THAT(settings.images[0].command, ElementsAre((folder / "run").string(), "a/b"));
  EXPECT_THAT(settings.images[0].mounts, ElementsAre(folder / "data", fs::path("/srv")));
  EXPECT_EQ(settings.images[1].conda, folder.parent_path() / "environment.yml");
  EXPECT_THAT(settings.images[1].requirements, ElementsAre("numpy<2", (folder / "local.whl").string()));
  EXPECT_EQ(settings.images[2].pattern, "plain");
}

TEST_F(SettingsFile, FaultsNameTheFileAndTheLine) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"cores: 2\ncors: 2", "line 2: `cors` is not a setting here; the choices are cores, images"},
      {"cores: 1.5", "line 1: `cores` must be a whole number"},
      {"\ncores:\n\n", "line 2: `cores` must be a whole number"},
      {"cores: 1\ncores: 2", "line 2: `cores` appears twice"},
      {"memory_gb: 8G", "line 1: `memory_gb` must be a number"},
      {"stop_grace_seconds: .inf", "line 1: `stop_grace_seconds` must be a number"},
      {"instance_types:\n  big: {cores: 2}", "line 2: `big` needs both"},
      {"images: [a]", "line 1: `images` must hold `key: value` lines"},
      {"images:\n  a:\n    pyton: x", "line 3: `pyton` is not a setting"},
      {"images:\n  a:\n    python:", "line 3: `python` must be a path"},
      {"images:\n  a: {python: x, conda: y}", "line 2: `a` takes `python` or `conda`"},
      {"images:\n  a: {python: x, requirements: [y]}", "line 2: `a` cannot take `requirements`"},
      {"images:\n  a: {requirements: numpy}", "line 2: `requirements` must be a list"},
      {"images:\n  a: {command: [[b]]}", "line 2: `command` must hold only text"},
      {"words", "line 1: `config.yaml` must hold"},
      {"cores: 1\nimages: }", "line 2: "}};
  for (const auto& fault : faults) {
    EXPECT_THAT(input_error_of([&] { read(fault.first); }), HasSubstr(file_.string() + ", " + fault.second));
  }
}

}  // namespace
}  // namespace clary::platform
