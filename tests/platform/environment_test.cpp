#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "platform/environments/python_environment.h"
#include "support/errors.h"

namespace clary::platform {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

const std::string system_python = "/usr/bin/python3";

// Stands in for micromamba, uv and pip. It makes environments that claim the Python asked for, logs
// its calls beside itself, and misbehaves as the file `trouble` says.
constexpr const char* fake_installer = R"python(#!/usr/bin/python3
import os, re, sys, time, venv
from pathlib import Path

me = Path(__file__).resolve()
program = Path(sys.argv[0]).stem
words = " ".join(sys.argv[1:])
trouble = (me.parent / "trouble").read_text()
with open(me.parent / "calls", "a") as calls:
    print(program, words, file=calls)
index = {"3.7": "1.15.0, 1.15.5, 2.0.0", "3.10": "2.1.0rc1, 2.1.0, 2.1.2, 2.2.0", "3.11": "2.2.0, 2.3.0, 2.3.1"}

def install(prefix, requirement):
    name, version = re.match(r"([\w-]+)(?:==?([\d.]*\d))?", requirement.replace("pytorch-cpu", "torch")).groups("1")
    site = next(prefix.glob("lib/*/site-packages"))
    (site / f"{name}.py").write_text("1 / 0" if trouble == "broken" else "")
    (site / f"{name}.egg-info").write_text(f"Name: {name}\nVersion: {version}\n")

if program == "pip" and "download" in words:
    python = re.search(r"--python-version (\S+)", words)[1]
    if trouble == f"no index for {python}":
        sys.exit("Could not fetch URL index/torch/: connection error - skipping\n(from versions: none)")
    sys.exit(f"Could not fetch URL extra/torch/: 404 Client Error\n(from versions: {index.get(python, 'none')})")
elif program == "pip":
    for line in Path(sys.argv[-1]).read_text().split():
        install(Path(sys.prefix), line)
    print("installed", flush=True)
    time.sleep(0.5 if trouble == "slow" else 0)
else:
    prefix = Path(sys.argv[sys.argv.index("--prefix") + 1 if program == "micromamba" else -1])
    python = re.search(r"python[= ](3\.\d+)", words)[1]
    absent = "Could not solve for environment specs" if program == "micromamba" else "No download found"
    if trouble in ("Download error", "No space left on device"):
        sys.exit(f"{trouble}\n{absent}")
    if python not in index or trouble == f"no {python}" or "pytorch-cpu=2.2" in words:
        sys.exit(absent)
    if "install" in sys.argv:
        for requirement in sys.argv[-3:]:
            install(prefix, requirement)
    else:
        venv.create(prefix, symlinks=True)
        site = next(prefix.glob("lib/*/site-packages"))
        (site / "pip.py").symlink_to(me)
        (site / "version.pth").write_text(f"import platform; platform.python_version = lambda: '{python}.0'")
        if program == "micromamba":
            (prefix / "conda-meta").mkdir()
)python";

constexpr const char* wheel_maker = R"python(
import sys, zipfile
folder, name, version = sys.argv[1:]
info = f"{name}-{version}.dist-info"
with zipfile.ZipFile(f"{folder}/{name}-{version}-py3-none-any.whl", "w") as wheel:
    wheel.writestr(f"{name}.py", f"version = {version}\ndef main():\n    import extra\n    print('extra', extra.version)\n")
    wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{name} = {name}:main\n")
    wheel.writestr(f"{info}/RECORD", "")
)python";

// PATH holds only the programs that a test puts there, and pip has no index.
class Environments : public testing::Test {
 protected:
  Environments() {
    fs::create_directories(tools_);
    fs::create_directories(root_ / "home");
    write_file(tools_ / "fake", fake_installer);
    fs::permissions(tools_ / "fake", fs::perms::owner_all);
    cause("");
    setenv("PATH", tools_.c_str(), 1);
    setenv("HOME", (root_ / "home").c_str(), 1);
    setenv("PIP_NO_INDEX", "1", 1);
  }
  ~Environments() override {
    clearenv();
    for (const auto& [name, value] : saved_) setenv(name.c_str(), value.c_str(), 1);
  }

  void provide(const std::string& name) {
    fs::create_symlink(name == "python3" ? system_python : "fake", tools_ / name);
  }
  void cause(const std::string& trouble) { write_file(tools_ / "trouble", trouble); }
  std::string calls() { return read_file(tools_ / "calls"); }

  PythonEnvironment prepare(const Image& image) {
    output_.clear();
    return prepare_environment(image, cache_, [&](std::string_view text) { output_ += text; });
  }
  PythonEnvironment prepare(const std::string& name) { return prepare(identify_image(name, {})); }
  PythonEnvironment prepare_mapped(const ImageMapping& mapping) { return prepare(Image{.mapping = mapping}); }

  std::string wheel(const std::string& name, const std::string& version) {
    output_of({{system_python, "-c", wheel_maker, root_, name, version}});
    return root_ / fmt::format("{}-{}-py3-none-any.whl", name, version);
  }

  // The output of a shell script in a new job's environment.
  std::string run_job(const PythonEnvironment& shared, const std::string& script) {
    const fs::path folder = root_ / fmt::format("job{}", ++jobs_);
    Variables variables = make_job_environment(shared, folder, folder);
    variables["PIP_NO_INDEX"] = "1";
    variables["HOME"] = root_ / "home";
    std::string output;
    run({{"/bin/sh", "-c", script}, variables, root_}, [&](std::string_view text) { output += text; });
    return output;
  }

  Variables saved_ = current_variables();
  TemporaryDirectory folder_;
  fs::path root_ = fs::canonical(folder_.path());
  fs::path tools_ = root_ / "tools";
  fs::path cache_ = root_ / "cache";
  std::string output_;
  int jobs_ = 0;
};

TEST_F(Environments, HonourTheNameWithACpuBuildAndAreMadeOnce) {
  provide("micromamba");
  const PythonEnvironment made = prepare("huggingface-pytorch-training:2.1-transformers4.36.0-cpu-py310");
  EXPECT_EQ(made.summary, "Python 3.10.0, torch 2.1.2, transformers 4.36.0");
  EXPECT_EQ(made.substitution, "");
  EXPECT_THAT(calls(), HasSubstr("pytorch-cpu=2.1.2 torchvision numpy<2"));
  EXPECT_TRUE(made.record.at("packages").as_object().contains("accelerate"));

  const std::string first_calls = calls();
  EXPECT_EQ(prepare("huggingface-pytorch-inference:2.1-transformers4.36.0-cpu-py310").python, made.python);
  EXPECT_EQ(calls(), first_calls);
  EXPECT_EQ(output_, "");
}

TEST_F(Environments, UsePipWhereCondaLacksTheRelease) {
  provide("micromamba");
  EXPECT_EQ(prepare("pytorch-training:2.2.0-cpu-py311").summary, "Python 3.11.0, torch 2.2.0");
}

TEST_F(Environments, ChangePythonBeforeTheFramework) {
  provide("uv");
  EXPECT_EQ(prepare("pytorch-training:2.3.0-cpu-py310").substitution,
            "Using Python 3.11.0 in place of 3.10: the nearest that can be installed here");
}

TEST_F(Environments, SubstituteTheNearestAndSaySoEveryTime) {
  provide("micromamba");
  cause("no 3.7");
  for (int time = 0; time < 2; ++time) {
    EXPECT_THAT(prepare("tensorflow-training:1.15.5-cpu-py37").substitution,
                HasSubstr("tensorflow 2.1.2 in place of 1.15.5, Python 3.10.0 in place of 3.7"));
  }
}

TEST_F(Environments, AFailureIsNeverCachedAsASubstitute) {
  provide("micromamba");
  const std::string name = "tensorflow-training:1.15.5-cpu-py37";
  const std::map<std::string, std::string> messages = {{"Download error", "Download error"},
                                                       {"No space left on device", "No space"},
                                                       {"no index for 3.7", "connection error"},
                                                       {"broken", "ZeroDivisionError"}};
  for (const auto& [trouble, message] : messages) {
    cause(trouble);
    EXPECT_THAT([&] { prepare(name); }, ThrowsMessage<Error>(HasSubstr(message)));
    for (const auto& entry : fs::directory_iterator(cache_)) EXPECT_EQ(entry.path().extension(), ".lock");
  }
  cause("");
  EXPECT_EQ(prepare(name).summary, "Python 3.7.0, tensorflow 1.15.5");
}

TEST_F(Environments, AKilledBuildIsMadeAgainByTheProcessThatWaited) {
  provide("uv");
  cause("slow");
  const Image image = identify_image("tensorflow-training:2.1.0-cpu-py310", {});
  Pipe installed;
  const pid_t builder = fork();
  if (builder == 0) {
    prepare_environment(image, cache_, [&](std::string_view text) {
      if (text.starts_with("installed") && write(installed.writer.get(), "!", 1) == 1) sleep(60);
    });
    _exit(0);
  }
  installed.writer = Descriptor();
  char byte = 0;
  ASSERT_EQ(read(installed.reader.get(), &byte, 1), 1);
  const PythonEnvironment made = prepare_environment(image, cache_, [&](std::string_view text) {
    if (text.starts_with("Waiting")) kill(builder, SIGKILL);
    output_ += text;
  });
  waitpid(builder, nullptr, 0);
  EXPECT_THAT(output_, AllOf(HasSubstr("Waiting"), HasSubstr("installed")));
  EXPECT_EQ(made.summary, "Python 3.10.0, tensorflow 2.1.0");
}

TEST_F(Environments, TwoProcessesShareOneBuild) {
  provide("uv");
  cause("slow");
  const pid_t other = fork();
  const std::string summary = prepare("tensorflow-training:2.1.0-cpu-py310").summary;
  if (other == 0) _exit(summary.empty() ? 1 : 0);
  int status = -1;
  waitpid(other, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(calls().rfind("uv venv"), 0);
}

TEST_F(Environments, ThrowingFromTheOutputCancels) {
  provide("uv");
  const Image image = identify_image("tensorflow-training:2.1.0-cpu-py310", {});
  const auto cancel = [](std::string_view text) {
    if (text.starts_with("installed")) throw std::logic_error("stop");
  };
  EXPECT_THROW(prepare_environment(image, cache_, cancel), std::logic_error);
  prepare(image);
  EXPECT_THAT(output_, HasSubstr("installed"));
}

TEST_F(Environments, SayWhatIsMissing) {
  write_file(root_ / "environment.yml", "dependencies: [python]");
  EXPECT_THAT([&] { prepare("pytorch-training:2.1"); },
              ThrowsMessage<Error>(HasSubstr("no Python 3, micromamba or uv")));
  EXPECT_THAT(input_error_of([&] { prepare_mapped({.conda = root_ / "environment.yml"}); }),
              HasSubstr("needs micromamba"));
  EXPECT_THAT(input_error_of([&] { prepare_mapped({.python = root_ / "none"}); }),
              HasSubstr("no Python interpreter at"));
  EXPECT_THAT(input_error_of([&] { prepare_mapped({.python = "/bin/false"}); }),
              HasSubstr("not a working Python"));
}

TEST_F(Environments, AJobUpgradesWithoutAlteringTheSharedOne) {
  provide("python3");
  const PythonEnvironment shared =
      prepare_mapped({.requirements = {wheel("tool", "1"), wheel("extra", "1")}});
  EXPECT_EQ(shared.record.at("packages").at("tool"), "1");
  EXPECT_EQ(run_job(shared, "tool; pip install -q " + wheel("extra", "2") + "; tool"), "extra 1\nextra 2\n");
  EXPECT_EQ(run_job(shared, "python3 -c 'import tool; tool.main()'"), "extra 1\n");
}

TEST_F(Environments, AJobInstallsOnTheSystemsPythonAndOnOneWithoutPip) {
  provide("python3");
  const std::string script = "pip3 install -q " + wheel("extra", "3") + " && extra";
  for (const PythonEnvironment& shared : {prepare_mapped({.python = system_python}), prepare_mapped({})}) {
    EXPECT_EQ(run_job(shared, script), "extra 3\n");
    EXPECT_THAT(run_job(shared, "python -c 'import extra'"), HasSubstr("ModuleNotFoundError"));
  }
}

TEST_F(Environments, AJobIsToldWhenThereIsNoPipAnywhere) {
  PythonEnvironment shared = prepare_mapped({.python = system_python});
  shared.layout["sites"] = json::array();
  shared.layout["pip"] = nullptr;
  for (const char* script : {"pip list", "python -m pip list"})
    EXPECT_THAT(run_job(shared, script), HasSubstr("has no pip"));
}

TEST_F(Environments, ANamedInterpreterIsFoundBehindAShimAndReadAgainWhenItChanges) {
  const fs::path home = root_ / "home";
  output_of({{system_python, "-m", "venv", "--without-pip", "--copies", home}});
  write_file(tools_ / "shim", fmt::format("#!/bin/sh\necho >>{}/calls\nexec {}/bin/python \"$@\"",
                                          tools_.string(), home.string()));
  fs::permissions(tools_ / "shim", fs::perms::owner_all);
  const ImageMapping mapping{.python = tools_ / "shim"};
  prepare_mapped(mapping);
  const PythonEnvironment shared = prepare_mapped(mapping);
  EXPECT_EQ(calls(), "\n");
  EXPECT_EQ(shared.python, home / "bin/python");
  EXPECT_THAT(shared.folders, AllOf(Contains(home / "lib"), Not(Contains(home))));
  EXPECT_EQ(run_job(shared, "python -c 'print(1)'"), "1\n");

  write_file(fs::path(shared.layout.at("sites").at(0).as_string().c_str()) / "torch.egg-info",
             "Name: torch\nVersion: 9.0\n");
  EXPECT_THAT(prepare_mapped(mapping).summary, HasSubstr("torch 9.0"));
}

TEST(NetworkSettings, LeaveOutSecretsAndInstallTargets) {
  const Variables wanted = {
      {"https_proxy", "a"}, {"PIP_INDEX_URL", "b"}, {"HF_TOKEN", "c"}, {"SSL_CERT_FILE", "d"}};
  Variables all = {{"AWS_SECRET_ACCESS_KEY", "e"}, {"PIP_TARGET", "f"}, {"HF_HUB_CACHE", "g"}, {"HOME", "h"}};
  all.insert(wanted.begin(), wanted.end());
  EXPECT_EQ(network_settings(all), wanted);
}

}  // namespace
}  // namespace clary::platform
