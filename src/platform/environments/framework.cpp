#include "platform/environments/framework.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "platform/environments/packages.h"

namespace clary::platform {
namespace {

constexpr int oldest_python = 6;
constexpr int newest_python = 14;

struct Choice {
  Version python;
  Version release;
};

std::vector<Version> pythons_by_preference(const Image& image) {
  Version preferred = image.python_version;
  // Only early images say just `py2` or `py3`.
  if (preferred.size() < 2) preferred = {3, preferred.empty() ? 10 : 7};
  std::vector<Version> pythons;
  for (int minor = oldest_python; minor <= newest_python; ++minor) pythons.push_back({3, minor});
  if (preferred > pythons.back()) pythons.push_back(preferred);
  std::ranges::sort(pythons, {}, [&](const Version& python) { return distance_from(preferred, python); });
  return pythons;
}

// Each Python with its nearest release, best first. Stops at once if the first has the one wanted.
std::vector<Choice> rank_choices(const Image& image, std::span<const Version> pythons, Installer& installer) {
  const auto distance = [&](const Version& release) {
    return distance_from(image.framework_version, release);
  };
  std::vector<Choice> choices;
  for (const Version& python : pythons) {
    const std::vector<Version> releases = installer.releases_of(framework_package(image), python);
    if (releases.empty()) continue;
    choices.push_back({python, std::ranges::min(releases, {}, distance)});
    if (python == pythons.front() && satisfies(choices.back().release, image.framework_version)) break;
  }
  std::ranges::stable_sort(choices, {}, [&](const Choice& choice) { return distance(choice.release); });
  return choices;
}

// Leaves an environment that has the chosen Python.
Choice choose(const Image& image, Installer& installer) {
  const std::vector<Version> pythons = pythons_by_preference(image);
  // The first that can be had supplies the pip that asks the index about the others.
  const auto first =
      std::ranges::find_if(pythons, [&](const Version& python) { return installer.create(python); });
  if (first == pythons.end())
    throw Error("there is no Python 3, micromamba or uv on the server's PATH; install one of them");
  bool untouched = true;
  for (const Choice& choice : rank_choices(image, {first, pythons.end()}, installer)) {
    if ((untouched && choice.python == *first) || installer.create(choice.python)) return choice;
    untouched = false;
  }
  throw Error("the package index has no {} for this machine and its versions of Python",
              framework_package(image));
}

// The package index's PyTorch brings gigabytes of CUDA libraries, and conda-forge's need not.
bool install_cpu_pytorch(const Image& image, const Choice& choice, Installer& installer) {
  return image.framework == "pytorch" && !wants_cuda(image) &&
         installer.conda_install({"python=" + format_version(choice.python),
                                  "pytorch-cpu=" + format_version(choice.release), "torchvision",
                                  numpy_requirement(image, choice.release)});
}

}  // namespace

bool wants_cuda(const Image& image) {
  return image.gpu && (fs::exists("/dev/nvidiactl") || fs::exists("/dev/dxg"));
}

void install_framework(const Image& image, Installer& installer) {
  const Choice choice = choose(image, installer);
  installer.say(fmt::format("Installing {} {} for Python {}", framework_package(image),
                            format_version(choice.release), format_version(choice.python)));
  std::vector<std::string> requirements = companion_requirements(image, choice.release, choice.python);
  if (!install_cpu_pytorch(image, choice, installer)) {
    const std::vector<std::string> framework =
        framework_requirements(image, choice.release, wants_cuda(image));
    requirements.insert(requirements.begin(), framework.begin(), framework.end());
  }
  installer.pip_install(requirements);
}

}  // namespace clary::platform
