#include "platform/environments/python_environment.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "platform/environments/environment_cache.h"
#include "platform/environments/framework.h"
#include "platform/environments/packages.h"

namespace clary::platform {
namespace {

// With the requirements files that it includes, so that editing one makes a new environment.
std::string with_included_files(const std::string& text, const fs::path& folder) {
  static const RE2 inclusion(R"((?m)^[\s"'-]*(?:-r|-c|--requirement|--constraint)[ =]+(?:file:)?([^\s"']+))");
  std::string whole = text;
  re2::StringPiece rest(text);
  for (std::string name; RE2::FindAndConsume(&rest, inclusion, &name);) {
    if (fs::is_regular_file(folder / name)) whole += "\n" + read_file(folder / name);
  }
  return whole;
}

json::object framework_facts(const Image& image, const std::vector<std::string>& requirements,
                             const std::string& extras, const fs::path& cache,
                             const OutputHandler& on_output) {
  // With the fetcher, so that installing one replaces a substitute that was made without it.
  const std::string recipe =
      fmt::format("{} python={} transformers={} cuda={} fetcher={}\n{}",
                  format_version(image.framework_version), format_version(image.python_version),
                  image.transformers_version ? format_version(*image.transformers_version) : "none",
                  wants_cuda(image), python_fetcher(), extras);
  const auto build = [&](Installer& installer) {
    install_framework(image, installer);
    installer.pip_install(requirements);
    std::vector<std::string> modules{"numpy", framework_package(image)};
    if (image.framework == "pytorch") modules.emplace_back("torchvision");
    if (image.transformers_version) modules.insert(modules.end(), {"transformers", "datasets"});
    installer.check_imports(modules);
  };
  return cached_environment(cache, image.framework, recipe, build, on_output);
}

json::object facts_of(const Image& image, const ImageMapping& mapping, const fs::path& cache,
                      const OutputHandler& on_output) {
  if (!mapping.python.empty()) {
    return cached_interpreter(
        cache, fs::is_directory(mapping.python) ? mapping.python / "bin/python" : mapping.python);
  }
  const std::string extras =
      with_included_files(fmt::format("{}", fmt::join(mapping.requirements, "\n")), "/");
  if (!mapping.conda.empty()) {
    const auto build = [&](Installer& installer) {
      installer.create_from_conda_file(mapping.conda);
      installer.pip_install(mapping.requirements);
    };
    const std::string file = with_included_files(read_file(mapping.conda), mapping.conda.parent_path());
    return cached_environment(cache, "conda", file + "\n" + extras, build, on_output);
  }
  if (!image.framework.empty()) return framework_facts(image, mapping.requirements, extras, cache, on_output);
  const auto build = [&](Installer& installer) {
    installer.create_with_any_python(!mapping.requirements.empty());
    installer.pip_install(mapping.requirements);
  };
  return cached_environment(cache, "plain", extras, build, on_output);
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

// The outermost folders. Of a prefix that holds the home or data folder, only the parts that Python uses.
std::vector<fs::path> folders_to_mount(const json::array& read, const fs::path& cache) {
  const char* variable = std::getenv("HOME");
  const fs::path home = fs::weakly_canonical(variable != nullptr ? variable : "/");
  std::set<fs::path> safe;
  for (const json::value& entry : read) {
    const fs::path folder = entry.as_string().c_str();
    const fs::path real = fs::weakly_canonical(folder);
    // ~/.local is a prefix too, but most of it is other programs' private data.
    if (!is_within(home, real) && !is_within(cache, real) && real != home / ".local") {
      safe.insert(folder);
      continue;
    }
    for (const char* part : {"bin", "include", "lib", "lib64", "pyvenv.cfg"}) {
      if (fs::exists(folder / part)) safe.insert(folder / part);
    }
  }
  std::vector<fs::path> outermost;
  for (const fs::path& folder : safe) {
    if (outermost.empty() || !is_within(folder, outermost.back())) outermost.push_back(folder);
  }
  return outermost;
}

std::string installed_version(const json::object& record, const std::string& name) {
  if (name == "Python") return record.at("python").as_string().c_str();
  return json_member<std::string>(record.at("packages").as_object(), name).value_or("");
}

std::string summary_of(const json::object& record) {
  std::vector<std::string> parts;
  for (const char* name : {"Python", "torch", "tensorflow", "tensorflow-cpu", "transformers"}) {
    if (const std::string version = installed_version(record, name); !version.empty())
      parts.push_back(fmt::format("{} {}", name, version));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string substitution_of(const Image& image, const json::object& record) {
  std::vector<std::string> parts;
  const auto compare = [&](const std::string& name, const Version& wanted) {
    const std::string actual = installed_version(record, name);
    if (!satisfies(parse_version(actual), wanted))
      parts.push_back(fmt::format("{} {} in place of {}", name, actual, format_version(wanted)));
  };
  compare(framework_package(image), image.framework_version);
  compare("transformers", image.transformers_version.value_or(Version()));
  compare("Python", image.python_version);
  if (parts.empty()) return {};
  return fmt::format("Using {}: the nearest that can be installed here{}", fmt::join(parts, ", "),
                     python_fetcher().empty() ? " without micromamba or uv" : "");
}

}  // namespace

PythonEnvironment prepare_environment(const Image& image, const fs::path& cache,
                                      const std::function<void(std::string_view)>& on_output) {
  fs::create_directories(cache);
  const fs::path real_cache = fs::canonical(cache);
  const ImageMapping mapping = image.mapping.value_or(ImageMapping());
  const json::object facts = facts_of(image, mapping, real_cache, on_output);
  const json::object& record = facts.at("record").as_object();
  const bool follows_name = mapping.python.empty() && mapping.conda.empty();
  return {.python = facts.at("python").as_string().c_str(),
          .folders = folders_to_mount(facts.at("folders").as_array(), real_cache),
          .summary = summary_of(record),
          .substitution = follows_name ? substitution_of(image, record) : "",
          .record = record,
          .layout = facts.at("layout").as_object()};
}

}  // namespace clary::platform
