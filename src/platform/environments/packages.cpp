#include "platform/environments/packages.h"

#include <fmt/core.h>

namespace clary::platform {
namespace {

bool is_pytorch(const Image& image) { return image.framework == "pytorch"; }

// Earlier releases need a `tokenizers` that was never built for this Python.
Version oldest_transformers_for(const Version& python) {
  if (python >= Version{3, 13}) return {4, 46};
  if (python >= Version{3, 12}) return {4, 36};
  if (python >= Version{3, 11}) return {4, 26};
  if (python >= Version{3, 10}) return {4, 17};
  return {};
}

std::vector<std::string> hugging_face_requirements(const Image& image, const Version& python) {
  if (image.transformers_version->empty()) return {"transformers", "datasets", "accelerate", "sentencepiece"};
  const Version version = std::max(*image.transformers_version, oldest_transformers_for(python));
  std::vector<std::string> requirements{fmt::format("transformers=={}.*", format_version(version)),
                                        "sentencepiece"};
  // Its Trainer calls these two in ways that their later releases dropped.
  const auto add = [&](const char* datasets, const char* accelerate) {
    requirements.emplace_back(datasets);
    if (is_pytorch(image)) requirements.emplace_back(accelerate);
  };
  if (version < Version{4, 20}) {
    add("datasets<2", "accelerate<0.8");
    requirements.insert(requirements.end(), {"pyarrow<13", "fsspec<2023.10"});
  } else if (version < Version{4, 34}) {
    add("datasets<2.17", "accelerate<0.21");
  } else if (version < Version{4, 41}) {
    add("datasets<2.19", "accelerate<0.28");
  } else {
    add("datasets<4", "accelerate<2");
  }
  return requirements;
}

}  // namespace

std::string framework_package(const Image& image) { return is_pytorch(image) ? "torch" : "tensorflow"; }

std::string numpy_requirement(const Image& image, const Version& release) {
  if (is_pytorch(image))
    return release < Version{1, 13} ? "numpy<1.24" : release < Version{2, 3} ? "numpy<2" : "numpy";
  if (release < Version{2, 4}) return "numpy<1.19";
  return release < Version{2, 12} ? "numpy<1.24" : release < Version{2, 18} ? "numpy<2" : "numpy";
}

std::vector<std::string> framework_requirements(const Image& image, const Version& release, bool cuda) {
  const std::string version = format_version(release);
  if (!is_pytorch(image))
    return {fmt::format("tensorflow{}=={}", cuda && release >= Version{2, 15} ? "[and-cuda]" : "", version)};
  // Each torchvision goes with one torch; naming it saves pip from downloading them all to find out.
  const int vision = release.at(1) + (release[0] >= 2 ? 15 : 1);
  return {"torch==" + version,
          release[0] == 1 || release[0] == 2 ? fmt::format("torchvision<0.{}", vision + 1) : "torchvision"};
}

std::vector<std::string> companion_requirements(const Image& image, const Version& release,
                                                const Version& python) {
  std::vector<std::string> requirements;
  if (image.transformers_version) requirements = hugging_face_requirements(image, python);
  requirements.insert(requirements.end(), {numpy_requirement(image, release), "pandas", "scikit-learn",
                                           "boto3", "requests", "pyyaml", "tqdm"});
  // Limits that these releases need and do not declare.
  if (is_pytorch(image)) {
    if (release < Version{2, 3}) requirements.emplace_back("setuptools<70");
  } else {
    if (release < Version{2, 4}) requirements.emplace_back("h5py<3");
    if (release < Version{2, 12}) requirements.emplace_back("protobuf<3.21");
    if (satisfies(release, {2, 6})) requirements.emplace_back("keras<2.7");
    if (image.transformers_version && release >= Version{2, 16}) requirements.emplace_back("tf-keras");
  }
  return requirements;
}

}  // namespace clary::platform
