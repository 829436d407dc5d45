#include "platform/environments/interpreter.h"

#include "base/error.h"

namespace clary::platform {
namespace {

// Uses only what Python 3.6 has, and imports none of the installed packages.
constexpr const char* inspection = R"python(
import sys
if sys.version_info < (3, 6):
    sys.exit("Python 3.6 or later is needed")
sys.path[:] = filter(None, sys.path)
import glob, json, os, platform, re, site
from os.path import basename, dirname, exists, isdir, join, realpath

def text_of(path, size=-1):
    try:
        with open(path, errors="replace") as file:
            return file.read(size)
    except OSError:
        return ""

def found(folder, pattern):
    return sorted(glob.glob(join(glob.escape(folder), pattern)))

user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
sites = [folder for folder in sys.path if folder in user + site.getsitepackages()]

packages, entry_points = {}, set()
for folder in sites:
    for info in found(folder, "*.dist-info") + found(folder, "*.egg-info"):
        header = text_of(join(info, "METADATA"), 4096) or text_of(join(info, "PKG-INFO"), 4096) or text_of(info, 4096)
        name, version = (re.search("^%s: (.+)" % key, header, re.M) for key in ("Name", "Version"))
        if name and version:
            packages.setdefault(re.sub("[-_.]+", "-", name.group(1)).lower(), version.group(1))
        entry_points.update(re.findall(r"^([\w.-]+) *=", text_of(join(info, "entry_points.txt")), re.M))
record = {"python": platform.python_version(), "packages": packages}
if isdir(join(sys.prefix, "conda-meta")):
    record["conda"] = [basename(path)[:-5] for path in found(sys.prefix, "conda-meta/*.json")]

programs = [join(site.getuserbase(), "bin")] if user and user[0] in sites else []
programs += ["/usr/local/bin", "/usr/bin"] if sys.prefix == "/usr" else [join(sys.prefix, "bin")]
scripts = {}
for folder in programs:
    for path in found(folder, "*"):
        # The system's folders also hold tools that have nothing to do with these packages.
        if basename(path) in entry_points or folder not in ("/usr/bin", "/usr/local/bin"):
            if re.match(r"#!.*python|#!/bin/sh\n'''exec' .*python", text_of(path, 1024)):
                scripts.setdefault(basename(path), path)

# Without an installed pip, the wheel that ensurepip would install can be imported as it is.
library = dirname(os.__file__)
pips = [folder for folder in sys.path if exists(join(folder, "pip", "__main__.py"))]
pips += found(library, "ensurepip/_bundled/pip-*.whl")
if sys.base_prefix == "/usr":
    pips += found("/usr/share/python-wheels", "pip-*.whl")

# A venv may hold a copy of the interpreter, which cannot serve as another venv's base.
base = realpath(sys.executable)
if sys.prefix != sys.base_prefix and base.startswith(realpath(sys.prefix) + "/"):
    base = realpath(join(sys.base_prefix, "bin", basename(library)))

folders = [sys.prefix, sys.base_prefix] + programs + sys.path
link = sys.executable
while os.path.islink(link):
    link = os.path.normpath(join(dirname(link), os.readlink(link)))
    folders.append(dirname(link))
folders = [realpath(path) if re.match("/(s?bin|lib(64)?)(/|$)", path) else path for path in folders if exists(path)]

print("\nclary-facts:" + json.dumps({
    "record": record,
    "python": sys.executable,
    "folders": folders + [realpath(path) for path in folders],
    "layout": {
        "base": base,
        "library": basename(library),
        "sites": sites,
        "programs": programs,
        "scripts": list(scripts.values()),
        "pip": pips[0] if pips else None,
    },
}))
)python";

}  // namespace

json::object inspect_interpreter(const fs::path& python, const Variables& variables) {
  if (!fs::is_regular_file(python)) throw InputError("there is no Python interpreter at {}", python.string());
  std::string output;
  // From the root, so that a version manager's choice does not depend on where the server started.
  const int status =
      run({.arguments = {python, "-E", "-c", inspection}, .variables = variables, .folder = "/"},
          [&](std::string_view text) { output += text; });
  constexpr std::string_view marker = "\nclary-facts:";
  size_t start = output.find(marker);
  if (status != 0 || start == std::string::npos) {
    throw InputError("{} is not a working Python interpreter: {}", python.string(), output.substr(0, 500));
  }
  start += marker.size();
  return parse_json(output.substr(start, output.find('\n', start) - start), python.string()).as_object();
}

}  // namespace clary::platform
