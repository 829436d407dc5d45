#include "platform/environments/environment_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/hash.h"
#include "platform/environments/interpreter.h"

namespace clary::platform {
namespace {

// Raise it when the facts or the choice of packages change.
constexpr int cache_format = 1;

std::string entry_name(const std::string& label, const std::string& recipe) {
  Sha256 hash;
  hash.update(fmt::format("{}\n{}", cache_format, recipe));
  return label + "-" + hash.finish().substr(0, 16);
}

std::string stamp_of(const fs::path& path) {
  std::error_code missing;
  return fmt::format("{} {}", fs::canonical(path, missing).string(),
                     fs::last_write_time(path, missing).time_since_epoch().count());
}

json::object read_facts(const fs::path& file) {
  return fs::exists(file) ? read_json_object(file) : json::object();
}

bool is_current(const json::object& facts) {
  return !facts.empty() && std::ranges::all_of(facts.at("stamps").as_object(), [](const auto& stamp) {
    return stamp.value().as_string() == stamp_of(std::string(stamp.key()));
  });
}

json::object inspect_and_save(const fs::path& python, const Variables& variables, const fs::path& file) {
  json::object facts = inspect_interpreter(python, variables);
  // Installing or removing a package changes its site folder. `version` is where pyenv keeps its choice.
  json::array watched = facts.at("layout").at("sites").as_array();
  watched.insert(watched.end(), {python.c_str(), facts.at("python"),
                                 (python.parent_path().parent_path() / "version").c_str()});
  json::object stamps;
  for (const json::value& path : watched) stamps[path.as_string()] = stamp_of(path.as_string().c_str());
  facts["stamps"] = stamps;
  write_file(file, to_json(facts));
  return facts;
}

Descriptor wait_for_lock(const fs::path& path, const OutputHandler& on_output) {
  for (bool first = true;; first = false) {
    if (Descriptor lock = lock_file(path, false)) return lock;
    on_output(first ? "Waiting for another job that is making the same environment\n" : "");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

// Installers do not sync, and after a power cut the facts must not vouch for empty files.
void sync_file_system(const fs::path& folder) {
  const Descriptor descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (syncfs(descriptor.get()) != 0) throw Error("cannot write {} to disk", folder.string());
}

}  // namespace

json::object cached_environment(const fs::path& cache, const std::string& label, const std::string& recipe,
                                const std::function<void(Installer&)>& build,
                                const OutputHandler& on_output) {
  const std::string name = entry_name(label, recipe);
  const fs::path prefix = cache / name;
  const fs::path python = prefix / "bin/python";
  const fs::path file = cache / (name + ".json");
  if (json::object facts = read_facts(file); is_current(facts)) return facts;

  const Descriptor lock = wait_for_lock(cache / (name + ".lock"), on_output);
  json::object facts = read_facts(file);
  if (is_current(facts)) return facts;
  // Running jobs may be using it, so it is kept unless the interpreter under it has gone.
  std::error_code missing;
  if (!facts.empty() && fs::canonical(python, missing) == facts.at("layout").at("base").as_string().c_str()) {
    return inspect_and_save(python, installer_variables(), file);
  }

  fs::remove(file);
  try {
    // In place, because an environment's scripts hold its path.
    Installer installer(prefix, on_output);
    build(installer);
    sync_file_system(prefix);
    return inspect_and_save(python, installer_variables(), file);
  } catch (...) {
    fs::remove_all(prefix, missing);
    throw;
  }
}

json::object cached_interpreter(const fs::path& cache, const fs::path& python) {
  Variables variables = current_variables();
  const std::string selected = variables.contains("PYENV_VERSION") ? variables.at("PYENV_VERSION") : "";
  const fs::path file = cache / (entry_name("interpreter", python.string() + "\n" + selected) + ".json");
  json::object facts = read_facts(file);
  return is_current(facts) ? facts : inspect_and_save(python, variables, file);
}

}  // namespace clary::platform
