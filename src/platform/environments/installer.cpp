#include "platform/environments/installer.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <sstream>

#include "base/error.h"

namespace clary::platform {
namespace {

constexpr const char* conda_absence = "Could not solve for environment specs";

// Installers go on after losing a package list, and then report its packages as missing.
bool shows_machine_failure(const std::string& output) {
  static const RE2 failure(
      "No space left|Disk quota exceeded|Download error|Unable to retrieve repodata|Subdir .* not "
      "loaded|Failed to load subdir"
      "|Could not fetch URL \\S+ (?:[^4]|4[^0]|40[^4])");
  return RE2::PartialMatch(output, failure);
}

// Short enough for a job's failure reason.
std::string ending_of(const std::string& output) {
  constexpr size_t limit = 600;
  std::string ending = output.size() > limit ? output.substr(output.size() - limit) : output;
  // The cut may fall inside a character, and installers draw with others.
  std::erase_if(ending, [](unsigned char byte) { return byte > 126; });
  return ending;
}

Command conda_command(const std::string& action, const fs::path& prefix,
                      const std::vector<std::string>& specifications) {
  Command command{
      {"micromamba", action, "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}};
  command.arguments.insert(command.arguments.end(), specifications.begin(), specifications.end());
  return command;
}

}  // namespace

Variables installer_variables() {
  Variables variables = current_variables();
  for (const char* name :
       {"PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "PIP_TARGET", "PIP_PREFIX", "PIP_REQUIRE_VIRTUALENV"})
    variables.erase(name);
  variables["PYTHONNOUSERSITE"] = variables["PIP_NO_INPUT"] = variables["PIP_DISABLE_PIP_VERSION_CHECK"] =
      "1";
  variables["PIP_USER"] = "0";
  variables["PIP_PROGRESS_BAR"] = "off";
  variables["PIP_ROOT_USER_ACTION"] = "ignore";
  return variables;
}

std::string python_fetcher() {
  for (const char* name : {"micromamba", "uv"}) {
    if (find_program(name)) return name;
  }
  return {};
}

Installer::Installer(fs::path prefix, OutputHandler on_output)
    : prefix_(std::move(prefix)), python_(prefix_ / "bin/python"), on_output_(std::move(on_output)) {}

bool Installer::create(const Version& python) {
  return create_with_conda(python) || create_with_uv(python) || create_with_venv(python);
}

bool Installer::create_with_conda(const Version& python) {
  if (!find_program("micromamba")) return false;
  fs::remove_all(prefix_);
  return attempt("micromamba", conda_command("create", prefix_, {"python=" + format_version(python), "pip"}),
                 conda_absence);
}

bool Installer::create_with_uv(const Version& python) {
  if (!find_program("uv")) return false;
  fs::remove_all(prefix_);
  return attempt("uv",
                 {{"uv", "venv", "--no-project", "--seed", "--python", format_version(python), prefix_}},
                 "No (download|interpreter) found|Invalid version request|is not supported");
}

bool Installer::create_with_venv(const Version& python) {
  const std::string version = format_version(python);
  Variables variables = installer_variables();
  // pyenv's shims run only the version that is selected.
  variables["PYENV_VERSION"] = version + ":system";
  for (const std::string& name : {"python" + version, std::string("python3")}) {
    std::string reported;
    if (!find_program(name) || capture({{name, "--version"}, variables}, false, reported) != 0) continue;
    if (!reported.starts_with("Python " + version + ".")) continue;
    fs::remove_all(prefix_);
    attempt(name + " -m venv", {{name, "-m", "venv", prefix_}, variables});
    // The pip that these come with cannot read newer wheels.
    if (python < Version{3, 9}) attempt("pip", {{python_, "-m", "pip", "install", "--upgrade", "pip"}});
    return true;
  }
  return false;
}

void Installer::create_with_any_python(bool with_pip) {
  fs::remove_all(prefix_);
  if (find_program("python3")) {
    Command command{{"python3", "-m", "venv", prefix_}};
    if (!with_pip) command.arguments.emplace_back("--without-pip");
    attempt("python3 -m venv", command);
  } else if (!create({3, 12})) {
    throw Error("there is no python3, micromamba or uv on the server's PATH; install one of them");
  }
}

void Installer::create_from_conda_file(const fs::path& file) {
  if (!find_program("micromamba")) {
    throw InputError(
        "{} needs micromamba on the server's PATH. Install it, or make the environment yourself and map the "
        "image with `python`",
        file.string());
  }
  fs::remove_all(prefix_);
  attempt("micromamba", {.arguments = {"micromamba", "create", "--yes", "--prefix", prefix_, "--file", file},
                         .folder = file.parent_path()});
  // The file need not list Python or pip, but every job needs them.
  if (!fs::exists(prefix_ / "bin/pip")) attempt("micromamba", conda_command("install", prefix_, {"pip"}));
}

bool Installer::conda_install(const std::vector<std::string>& specifications) {
  return fs::exists(prefix_ / "conda-meta") &&
         attempt("micromamba", conda_command("install", prefix_, specifications), conda_absence);
}

void Installer::pip_install(const std::vector<std::string>& requirements) {
  if (requirements.empty()) return;
  const fs::path file = prefix_ / "requirements.txt";
  write_file(file, fmt::format("{}\n", fmt::join(requirements, "\n")));
  attempt("pip", {{python_, "-m", "pip", "install", "--prefer-binary", "--no-warn-script-location",
                   "--requirement", file}});
}

std::vector<Version> Installer::releases_of(const std::string& package, const Version& python) {
  // Every version of pip lists the releases when asked for one that does not exist. Only -vv shows
  // whether an index failed to answer.
  std::string output;
  capture({{python_, "-m", "pip", "download", "-vv", "--no-deps", "--only-binary=:all:", "--python-version",
            format_version(python), "--dest", prefix_, package + "==0.0.0.0.1"}},
          false, output);
  std::string list;
  if (shows_machine_failure(output) || !RE2::PartialMatch(output, R"(\(from versions: ([^)]*)\))", &list)) {
    RE2::PartialMatch(output, "(Could not fetch URL .*)", &list);
    throw Error("cannot ask the package index about {}: {}", package,
                ending_of(list.empty() ? output : list));
  }
  static const RE2 final_release(R"( ?([\d.]+)(?:\+.*)?)");
  std::vector<Version> releases;
  std::istringstream items(list);
  for (std::string item, number; std::getline(items, item, ',');) {
    if (RE2::FullMatch(item, final_release, &number)) releases.push_back(parse_version(number));
  }
  return releases;
}

void Installer::check_imports(const std::vector<std::string>& modules) {
  const std::string statement = fmt::format("import {}", fmt::join(modules, ", "));
  attempt(fmt::format("`{}`", statement), {{python_, "-c", statement}});
}

bool Installer::attempt(const std::string& what, Command command, const char* absence) {
  std::string output;
  const int status = capture(std::move(command), true, output);
  if (status == 0) return true;
  if (absence != nullptr && RE2::PartialMatch(output, absence) && !shows_machine_failure(output))
    return false;
  throw Error("cannot make the Python environment: {} ended with status {}: {}", what, status,
              ending_of(output));
}

int Installer::capture(Command command, bool shown, std::string& output) {
  if (!command.variables) command.variables = installer_variables();
  // Away from the modules and version files of the folder where the server started.
  if (command.folder.empty()) command.folder = "/";
  return run(std::move(command), [&](std::string_view text) {
    output += text;
    on_output_(shown ? text : std::string_view());
  });
}

}  // namespace clary::platform
