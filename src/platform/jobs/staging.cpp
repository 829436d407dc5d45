#include "platform/jobs/staging.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/archive.h"
#include "base/error.h"

namespace clary::platform {
namespace {

constexpr size_t max_manifest_bytes = 256 << 20;

struct Download {
  Location object;
  std::string relative_path;
};

void download_object(ObjectStore& objects, const Location& object, const fs::path& path,
                     const Heartbeat& heartbeat) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  std::ofstream file(path, std::ios::binary);
  const auto check = [&] {
    if (!file)
      throw Error("cannot download {}: {}", object.uri(), error ? error.message() : std::strerror(errno));
  };
  check();
  objects.read(object, [&](std::string_view bytes) {
    heartbeat();
    file.write(bytes.data(), std::ssize(bytes));
    check();
  });
  file.close();
  check();
}

void download_all(ObjectStore& objects, const std::vector<Download>& downloads, const fs::path& folder,
                  const Heartbeat& heartbeat) {
  fs::create_directories(folder);
  for (const auto& [object, relative_path] : downloads) {
    const fs::path relative = fs::path(relative_path).relative_path();
    if (std::ranges::find(relative, "..") != relative.end() ||
        relative_path.find('\0') != std::string::npos) {
      throw InputError("the key of {} would leave its folder; rename it", object.uri());
    }
    // A key that ends in a slash stands for a folder.
    if (relative.has_filename()) download_object(objects, object, folder / relative, heartbeat);
  }
}

// Keys under the prefix as a folder lose that folder; others that merely start with it keep their last part.
std::vector<Download> objects_under(ObjectStore& objects, const Location& prefix) {
  std::vector<Download> downloads;
  for (const ObjectInfo& object : list_all(objects, prefix)) {
    const bool in_folder = object.key.starts_with(prefix.key + "/");
    downloads.push_back({{prefix.bucket, object.key},
                         object.key.substr(in_folder ? prefix.key.size() : prefix.key.rfind('/') + 1)});
  }
  return downloads;
}

std::vector<Download> objects_in_manifest(ObjectStore& objects, const Location& manifest) {
  std::string text;
  objects.read(manifest, [&](std::string_view bytes) {
    if (text.append(bytes).size() > max_manifest_bytes)
      throw InputError("the manifest {} is over {} MiB", manifest.uri(), max_manifest_bytes >> 20);
  });
  const json::value document = parse_json(text, manifest.uri());
  const json::array* entries = document.if_array();
  if (entries == nullptr || entries->empty() || !entries->front().is_object() ||
      !std::all_of(entries->begin() + 1, entries->end(),
                   [](const json::value& entry) { return entry.is_string(); })) {
    throw InputError(R"(the manifest {} must be a list of {{"prefix": "s3://..."}} and then keys)",
                     manifest.uri());
  }
  const Location prefix =
      Location::parse(json_member<std::string>(entries->front().get_object(), "prefix").value_or(""));
  std::vector<Download> downloads;
  for (const json::value& entry : std::span(*entries).subspan(1)) {
    const std::string key(entry.get_string());
    downloads.push_back({{prefix.bucket, prefix.key + key}, key});
  }
  return downloads;
}

// Thrown through the store, which then keeps what it had.
struct FileChanged {};

}  // namespace

std::vector<ObjectInfo> list_all(ObjectStore& objects, const Location& prefix) {
  std::vector<ObjectInfo> all;
  for (size_t before = SIZE_MAX; std::exchange(before, all.size()) != all.size();) {
    std::ranges::move(objects.list(prefix, all.empty() ? "" : all.back().key, 1000), std::back_inserter(all));
  }
  return all;
}

void download_channel(ObjectStore& objects, const Channel& channel, int shard, int shards,
                      const fs::path& folder, const Heartbeat& heartbeat) {
  std::vector<Download> downloads =
      (channel.is_manifest ? objects_in_manifest : objects_under)(objects, channel.source);
  int index = 0;
  std::erase_if(downloads, [&](const Download& download) {
    return download.object.key.ends_with('/') || (channel.is_sharded && index++ % shards != shard);
  });
  download_all(objects, downloads, folder, heartbeat);
}

void download_archive(ObjectStore& objects, const Location& archive, const fs::path& folder,
                      const Heartbeat& heartbeat) {
  const fs::path copy =
      folder.parent_path() / archive.key.substr(archive.key.rfind('/') + 1).append(".download");
  download_object(objects, archive, copy, heartbeat);
  // A source folder often brings its repository's history along.
  extract_archive(copy, folder, {.max_members = 200'000});
  fs::remove(copy);
}

bool is_folder_within(const fs::path& folder, const fs::path& root) {
  std::error_code error;
  const fs::path relative = fs::canonical(folder, error).lexically_relative(root);
  return !error && !relative.empty() && *relative.begin() != ".." && fs::is_directory(folder, error);
}

Mirror::Versions Mirror::scan() const {
  Versions versions;
  if (!is_folder_within(folder_, root_)) return versions;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_)) {
    if (fs::is_regular_file(entry.symlink_status()))
      versions[entry.path().lexically_relative(folder_)] = {entry.file_size(), entry.last_write_time()};
  }
  return versions;
}

void Mirror::download(const Heartbeat& heartbeat) {
  download_all(objects_, objects_under(objects_, destination_), folder_, heartbeat);
  stored_ = last_seen_ = scan();
}

void Mirror::upload(bool job_is_running) {
  Versions present;
  try {
    present = scan();
  } catch (const fs::filesystem_error&) {
    // The job removed something during the scan.
    if (job_is_running) return;
    throw;
  }
  const Versions earlier = std::exchange(last_seen_, present);
  bool all_stored = true;
  for (const auto& [name, version] : present) {
    if (stored_.contains(name) && stored_[name] == version) continue;
    try {
      if (job_is_running && (!earlier.contains(name) || earlier.at(name) != version)) throw FileChanged();
      objects_.write({destination_.bucket, destination_.key + name},
                     [&, &relative = name, &expected = version](const ObjectStore::Sink& sink) {
                       const fs::path path = folder_ / relative;
                       std::ifstream file(path, std::ios::binary);
                       if (!file && !job_is_running)
                         throw Error("cannot read {}: {}", relative, std::strerror(errno));
                       std::string block(std::clamp<uintmax_t>(expected.first, 1, 1 << 20), '\0');
                       while (file.read(block.data(), std::ssize(block)).gcount() > 0)
                         sink({block.data(), static_cast<size_t>(file.gcount())});
                       std::error_code ignored;
                       if (!file.eof() || std::pair(fs::file_size(path, ignored),
                                                    fs::last_write_time(path, ignored)) != expected)
                         throw FileChanged();
                     });
      stored_[name] = version;
    } catch (const FileChanged&) {
      // A file that is new has not settled; one that is rewritten all the time must not hold deletions up.
      all_stored = all_stored && stored_.contains(name);
    }
  }
  // An old checkpoint goes only when the one that replaces it is stored.
  if (!copies_deletions_ || !all_stored) return;
  std::erase_if(stored_, [&](const auto& entry) {
    if (!present.contains(entry.first))
      objects_.remove({destination_.bucket, destination_.key + entry.first});
    return !present.contains(entry.first);
  });
}

}  // namespace clary::platform
