#include "platform/jobs/staging.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <span>

#include "base/archive.h"
#include "base/error.h"

namespace clary::platform {
namespace {

constexpr size_t max_manifest_bytes = 256 << 20;

void download_all(ObjectStore& objects, const std::vector<Download>& downloads, const fs::path& folder,
                  const Heartbeat& heartbeat) {
  fs::create_directories(folder);
  std::map<std::string, std::string> files;
  for (const auto& [object, relative_path] : downloads) {
    const fs::path relative = fs::path(relative_path).relative_path();
    if (std::ranges::find(relative, "..") != relative.end() ||
        relative_path.find('\0') != std::string::npos) {
      throw InputError("the key of {} would leave its folder; rename it", object.uri());
    }
    // A key that ends in a slash stands for a folder.
    if (!relative.has_filename()) continue;
    // Keys come in order, so a file comes before any key that would need it to be a folder.
    for (fs::path taken = relative.lexically_normal(); !taken.empty(); taken = taken.parent_path()) {
      if (files.contains(taken) && files[taken] != object.uri())
        throw InputError("{} and {} cannot both be files in one folder; rename one", files[taken],
                         object.uri());
    }
    files[relative.lexically_normal()] = object.uri();
    download_object(objects, object, folder / relative, heartbeat);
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

}  // namespace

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
    file << bytes;
    check();
  });
  file.close();
  check();
}

std::vector<ObjectInfo> list_all(ObjectStore& objects, const Location& prefix) {
  std::vector<ObjectInfo> all;
  for (size_t before = SIZE_MAX; std::exchange(before, all.size()) != all.size();) {
    std::ranges::move(objects.list(prefix, all.empty() ? "" : all.back().key, 1000), std::back_inserter(all));
  }
  return all;
}

void remove_folder(ObjectStore& objects, const Location& prefix) {
  std::vector<std::string> keys;
  for (ObjectInfo& object : list_all(objects, prefix)) keys.push_back(std::move(object.key));
  if (!keys.empty()) objects.remove(prefix.bucket, keys);
}

std::vector<Download> objects_of(ObjectStore& objects, const Channel& channel) {
  std::vector<Download> downloads =
      (channel.is_manifest ? objects_in_manifest : objects_under)(objects, channel.source);
  std::erase_if(downloads, [](const Download& download) { return download.object.key.ends_with('/'); });
  return downloads;
}

void download_channel(ObjectStore& objects, const Channel& channel, int shard, int shards,
                      const fs::path& folder, const Heartbeat& heartbeat) {
  std::vector<Download> downloads = objects_of(objects, channel);
  int index = 0;
  std::erase_if(downloads, [&](const Download&) { return channel.is_sharded && index++ % shards != shard; });
  download_all(objects, downloads, folder, heartbeat);
}

void download_archive(ObjectStore& objects, const Location& archive, const fs::path& folder,
                      const Heartbeat& heartbeat) {
  const fs::path copy =
      folder.parent_path() / archive.key.substr(archive.key.rfind('/') + 1).append(".download");
  download_object(objects, archive, copy, heartbeat);
  try {
    // A source folder often brings its repository's history along.
    extract_archive(copy, folder, {.max_members = 200'000});
  } catch (const InputError& error) {
    // The user knows it by its URI.
    const std::string_view message = error.what();
    if (!message.starts_with(copy.string())) throw;
    throw InputError("{}{}", archive.uri(), message.substr(copy.string().size()));
  }
  fs::remove(copy);
}

void download_folder(ObjectStore& objects, const Location& prefix, const fs::path& folder,
                     const Heartbeat& heartbeat) {
  download_all(objects, objects_under(objects, prefix), folder, heartbeat);
}

void download_trial(ObjectStore& objects, Location trial, const fs::path& folder,
                    const Heartbeat& heartbeat) {
  if (!trial.key.ends_with('/')) trial.key += '/';
  download_folder(objects, {trial.bucket, trial.key + "summaries/"}, folder / "summaries", heartbeat);
  if (fs::is_empty(folder / "summaries")) download_folder(objects, trial, folder, heartbeat);
}

}  // namespace clary::platform
