#include "platform/environments/image.h"

#include <re2/re2.h>

#include "base/error.h"

namespace clary::platform {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  std::string expression = RE2::QuoteMeta(pattern);
  RE2::GlobalReplace(&expression, R"(\\\*)", ".*");
  // The registry, the folders after it and the tag may all be left out.
  return RE2::FullMatch(name, "(?:.*/)?" + expression + "(?:[:@][^/]*)?");
}

void read_framework(const std::string& repository, const std::string& tag, Image& image) {
  static const RE2 current(
      "(huggingface-)?(pytorch|tensorflow)-(?:trcomp-)?(?:training|inference)(?:-graviton|-arm64|-eia)?");
  static const RE2 early("sagemaker-(pytorch|tensorflow)(?:-scriptmode|-serving)?(?:-eia)?");
  std::string hugging_face;
  if (!RE2::FullMatch(repository, current, &hugging_face, &image.framework) &&
      !RE2::FullMatch(repository, early, &image.framework))
    return;

  image.framework_version = parse_version(tag);
  image.gpu = RE2::PartialMatch(tag, R"(\bgpu\b)");
  std::string major;
  std::string minor;
  if (RE2::PartialMatch(tag, R"(\bpy(\d)(\d*)\b)", &major, &minor))
    image.python_version = parse_version(major + "." + minor);
  if (!hugging_face.empty()) {
    std::string version;
    RE2::PartialMatch(tag, R"(transformers([\d.]+))", &version);
    image.transformers_version = parse_version(version);
  }
}

std::string shortened(const std::string& text) {
  return text.size() <= 255 ? text : "..." + text.substr(text.size() - 252);
}

}  // namespace

Image identify_image(const std::string& name, const Settings& settings) {
  const std::string short_name = name.substr(name.rfind('/') + 1);
  const std::string repository = short_name.substr(0, short_name.find_first_of(":@"));
  std::string tag;
  RE2::PartialMatch(short_name, "^[^:@]*:([^@]*)", &tag);

  Image image{.name = name, .built_in = name == short_name && repository == "clary"};
  read_framework(repository, tag, image);
  for (const ImageMapping& mapping : settings.images) {
    // A catch-all is meant for Python images, and would otherwise turn off the engine.
    if (image.built_in && !mapping.pattern.starts_with("clary")) continue;
    if (matches(mapping.pattern, name)) {
      image.mapping = mapping;
      image.built_in = false;
      return image;
    }
  }
  if (image.built_in || !image.framework.empty()) return image;
  throw InputError(
      "Clary runs images as Python environments, and has none for {}. Name one in {}:\n"
      "images:\n"
      "  \"{}\":\n"
      "    python: /path/to/bin/python  # or conda: environment.yml, or requirements: [...]",
      shortened(name), shortened(settings.file),
      repository.size() <= 200 ? repository : repository.substr(0, 200) + "*");
}

}  // namespace clary::platform
