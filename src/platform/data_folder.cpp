#include "platform/data_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <array>

#include "base/error.h"
#include "base/json.h"
#include "base/process.h"
#include "base/user_folders.h"

namespace clary::platform {
namespace {

fs::path usual_folder() {
  return path_variable({"CLARY_DATA_DIR"}, path_variable({"XDG_DATA_HOME"}, "~/.local/share") / "clary");
}

template <size_t size>
std::string random_hex() {
  std::array<unsigned char, size> bytes{};
  if (getrandom(bytes.data(), size, 0) != size) throw Error("the system gave no random bytes");
  return fmt::format("{:02X}", fmt::join(bytes, ""));
}

}  // namespace

Keys random_keys() { return {"CLRY" + random_hex<8>(), random_hex<20>()}; }

DataFolder::DataFolder(const fs::path& path)
    : path_(fs::weakly_canonical(fs::absolute(path.empty() ? usual_folder() : path))) {}

Descriptor DataFolder::claim() const {
  umask(S_IRWXG | S_IRWXO);
  std::error_code error;
  fs::create_directories(jobs(), error);
  if (error) throw InputError("cannot make the data folder {}: {}", path_.string(), error.message());

  Descriptor lock = lock_file(path_ / "server.lock", false);
  if (!lock)
    throw InputError("another server is using {}; stop it, or choose another --data-dir", path_.string());
  const fs::path keys_file = path_ / "keys.json";
  if (!fs::exists(keys_file)) {
    const Keys keys = random_keys();
    write_file(keys_file, to_indented_json(json::object{{"access_key", keys.access_key},
                                                        {"secret_key", keys.secret_key}}));
  }

  return lock;
}

Keys DataFolder::owner_keys() const {
  const json::object stored = read_json_object(path_ / "keys.json");
  const Keys keys{json_member<std::string>(stored, "access_key").value_or(""),
                  json_member<std::string>(stored, "secret_key").value_or("")};
  if (keys.access_key.empty() || keys.secret_key.empty())
    throw InputError("{} holds no keys; delete it to get new ones", (path_ / "keys.json").string());
  return keys;
}

std::string DataFolder::endpoint() const {
  if (!fs::exists(path_ / "endpoint"))
    throw InputError("no server has run in {}; start one with `clary server`", path_.string());
  return read_file(path_ / "endpoint");
}

void DataFolder::set_endpoint(const std::string& url) const { update_file(path_ / "endpoint", url); }

void DataFolder::reserve_space() const {
  constexpr off_t reserved_bytes = 8 << 20;
  // On a full disk there is nothing to set aside, and nothing to do about it.
  posix_fallocate(
      Descriptor(open((path_ / "reserved-space").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)).get(), 0,
      reserved_bytes);
}

void DataFolder::release_space() const {
  std::error_code ignored;
  fs::remove(path_ / "reserved-space", ignored);
}

}  // namespace clary::platform
