#include <fstream>

#include "base/error.h"
#include "platform/environments/python_environment.h"

namespace clary::platform {
namespace {

// Not write_file: nothing here outlives the job, and syncing each file would delay its start.
void write_text(const fs::path& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush)) throw Error("cannot write {}", path.string());
}

void write_program(const fs::path& path, const std::string& text) {
  write_text(path, text);
  fs::permissions(path, fs::perms(0755));
}

std::string python_literal(const json::value& path) { return to_json(path); }

// Python adds these after the job's own folder, and pip leaves alone what is outside its environment.
std::string shared_packages_hook(const json::object& layout) {
  std::string hook;
  for (const json::value& site : layout.at("sites").as_array()) {
    hook += fmt::format("import site; site.addsitedir({})\n", python_literal(site));
  }
  if (const auto pip = json_member<std::string>(layout, "pip"); pip && pip->ends_with(".whl"))
    hook += *pip + "\n";
  return hook;
}

std::string pip_source(const PythonEnvironment& shared) {
  if (!shared.layout.at("pip").is_null())
    return "import runpy\nrunpy.run_module('pip', run_name='__main__', alter_sys=True)\n";
  const std::string message = fmt::format(
      "{} has no pip. Install it there (on Debian: apt install python3-pip).", shared.python.string());
  return fmt::format("raise SystemExit({})\n", python_literal(json::string(message)));
}

}  // namespace

Variables make_job_environment(const PythonEnvironment& shared, const fs::path& folder,
                               const fs::path& seen_at) {
  const json::object& layout = shared.layout;
  const fs::path base = layout.at("base").as_string().c_str();
  const std::string library = layout.at("library").as_string().c_str();
  const fs::path programs = folder / "bin";
  const fs::path site = folder / "lib" / library / "site-packages";
  fs::create_directories(programs);
  fs::create_directories(site);
  fs::create_directory_symlink("lib", folder / "lib64");
  write_text(folder / "pyvenv.cfg",
             fmt::format("home = {}\ninclude-system-site-packages = false\n", base.parent_path().string()));
  // Named to sort last, so that the job's own editable installs come first too.
  write_text(site / "~shared.pth", shared_packages_hook(layout));

  // The shared scripts name the shared interpreter, which would not see the job's packages.
  const std::string shebang = fmt::format("#!{}\n", (seen_at / "bin/python").string());
  for (const json::value& entry : layout.at("scripts").as_array()) {
    const fs::path script = entry.as_string().c_str();
    if (!fs::exists(script)) continue;
    const std::string text = read_file(script);
    write_program(programs / script.filename(), shebang + text.substr(text.find('\n') + 1));
  }
  for (const std::string& suffix : {std::string(), std::string("3"), library.substr(library.find('3'))}) {
    fs::remove(programs / ("python" + suffix));
    fs::create_symlink(base, programs / ("python" + suffix));
    write_program(programs / ("pip" + suffix), shebang + pip_source(shared));
  }
  // So that `python -m pip` explains itself too.
  if (layout.at("pip").is_null()) write_text(site / "pip.py", pip_source(shared));

  std::string path = seen_at / "bin";
  for (const json::value& entry : layout.at("programs").as_array())
    path += fmt::format(":{}", entry.as_string().c_str());
  return {{"PATH", path},
          {"VIRTUAL_ENV", seen_at},
          {"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
          {"PIP_ROOT_USER_ACTION", "ignore"}};
}

}  // namespace clary::platform
