#include "platform/settings.h"

#include <yaml-cpp/yaml.h>

#include <cmath>
#include <cstdlib>
#include <functional>
#include <set>

#include "base/error.h"

namespace clary::platform {
namespace {

// A value and its key. Faults are reported at the key, because an empty value has no position.
struct Entry {
  std::string key;
  YAML::Mark mark;
  YAML::Node value;

  [[noreturn]] void fail(const std::string& problem) const {
    throw YAML::Exception(mark, fmt::format("`{}` {}", key, problem));
  }
};

std::vector<Entry> entries_of(const Entry& parent) {
  if (parent.value.IsNull()) return {};
  if (!parent.value.IsMap()) parent.fail("must hold `key: value` lines");
  std::vector<Entry> entries;
  std::set<std::string> seen;
  for (const auto& pair : parent.value) {
    const Entry entry{pair.first.Scalar(), pair.first.Mark(), pair.second};
    if (entry.key.empty()) parent.fail("has a key that is not text");
    if (!seen.insert(entry.key).second) entry.fail("appears twice");
    entries.push_back(entry);
  }
  return entries;
}

void read_keys(const Entry& parent, const std::map<std::string, std::function<void(const Entry&)>>& readers) {
  for (const Entry& entry : entries_of(parent)) {
    if (!readers.contains(entry.key)) {
      std::string known;
      for (const auto& [key, reader] : readers) known += (known.empty() ? "" : ", ") + key;
      entry.fail("is not a setting here; the choices are " + known);
    }
    readers.at(entry.key)(entry);
  }
}

double number_of(const Entry& entry) {
  const auto number = entry.value.as<double>(-1);
  if (!std::isfinite(number) || number < 0) entry.fail("must be a number that is not negative");
  return number;
}

double memory_of(const Entry& entry) {
  if (!(entry.value.as<double>(0) > 0)) entry.fail("must be a number above 0");
  return number_of(entry);
}

int cores_of(const Entry& entry) {
  const int cores = entry.value.as<int>(0);
  if (cores < 1) entry.fail("must be a whole number above 0");
  return cores;
}

std::vector<std::string> list_of(const Entry& entry) {
  if (!entry.value.IsSequence()) entry.fail("must be a list, such as [a, b]");
  std::vector<std::string> items;
  for (const YAML::Node& item : entry.value) {
    if (item.Scalar().empty()) entry.fail("must hold only text");
    items.push_back(item.Scalar());
  }
  return items;
}

Resources resources_of(const Entry& type) {
  Resources resources;
  read_keys(type, {{"cores", [&](const Entry& entry) { resources.cores = cores_of(entry); }},
                   {"memory_gb", [&](const Entry& entry) { resources.memory_gb = memory_of(entry); }}});
  if (resources.cores == 0 || resources.memory_gb == 0) type.fail("needs both `cores` and `memory_gb`");
  return resources;
}

ImageMapping mapping_of(const Entry& image, const fs::path& folder) {
  const auto path_of = [&](const Entry& entry, const std::string& text) {
    if (text.empty()) entry.fail("must be a path");
    if (!text.starts_with("~/")) return (folder / text).lexically_normal();
    const char* home = std::getenv("HOME");
    if (home == nullptr) entry.fail("starts with ~, but HOME is not set");
    return fs::path(home + text.substr(1)).lexically_normal();
  };
  // Among words that need not be paths, only those that are plainly paths are resolved.
  const auto words_of = [&](const Entry& entry) {
    std::vector<std::string> words = list_of(entry);
    for (std::string& word : words) {
      if (word.starts_with("./") || word.starts_with("../") || word.starts_with("~/"))
        word = path_of(entry, word);
    }
    return words;
  };

  ImageMapping mapping{.pattern = image.key};
  read_keys(image,
            {{"python", [&](const Entry& entry) { mapping.python = path_of(entry, entry.value.Scalar()); }},
             {"conda", [&](const Entry& entry) { mapping.conda = path_of(entry, entry.value.Scalar()); }},
             {"requirements", [&](const Entry& entry) { mapping.requirements = words_of(entry); }},
             {"command", [&](const Entry& entry) { mapping.command = words_of(entry); }},
             {"mounts", [&](const Entry& entry) {
                for (const std::string& text : list_of(entry)) mapping.mounts.push_back(path_of(entry, text));
              }}});
  if (!mapping.python.empty() && !mapping.conda.empty()) image.fail("takes `python` or `conda`, not both");
  if (!mapping.python.empty() && !mapping.requirements.empty()) {
    image.fail("cannot take `requirements` with `python`, which is used as it is");
  }
  return mapping;
}

}  // namespace

Settings read_settings(const fs::path& file) {
  Settings settings{.file = fs::absolute(file)};
  if (!fs::exists(file)) return settings;
  const auto read_instance_types = [&](const Entry& types) {
    for (const Entry& type : entries_of(types)) settings.instance_types[type.key] = resources_of(type);
  };
  const auto read_images = [&](const Entry& images) {
    for (const Entry& image : entries_of(images))
      settings.images.push_back(mapping_of(image, settings.file.parent_path()));
  };
  try {
    read_keys(
        {file.filename(), YAML::Mark(), YAML::Load(read_file(file))},
        {{"cores", [&](const Entry& entry) { settings.cores = cores_of(entry); }},
         {"memory_gb", [&](const Entry& entry) { settings.memory_gb = memory_of(entry); }},
         {"stop_grace_seconds", [&](const Entry& entry) { settings.stop_grace_seconds = number_of(entry); }},
         {"webhook",
          [&](const Entry& entry) {
            settings.webhook = entry.value.Scalar();
            if (!settings.webhook.starts_with("http://") && !settings.webhook.starts_with("https://"))
              entry.fail("must be an http or https URL");
          }},
         {"instance_types", read_instance_types},
         {"images", read_images}});
  } catch (const YAML::Exception& fault) {
    throw InputError("{}, line {}: {}", file.string(), fault.mark.line + 1, fault.msg);
  }
  return settings;
}

}  // namespace clary::platform
