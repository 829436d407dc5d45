#include "models/hub.h"

#include <boost/json/object.hpp>

#include <algorithm>
#include <cctype>
#include <functional>
#include <set>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "models/config.h"
#include "models/hub_cache.h"
#include "models/hub_client.h"
#include "models/sentence_files.h"
#include "models/unsupported.h"
#include "text/tokenizer.h"

namespace clary::models {
namespace {

using Need = ModelSource::Need;

constexpr const char* config_name = "config.json";
constexpr const char* weights_name = "model.safetensors";
constexpr const char* index_name = "model.safetensors.index.json";

// Safe as one step of a URL and of a path.
bool is_plain_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-' || c == '.'; };
  return !name.empty() && name.size() <= 96 && name.front() != '.' && name.front() != '-' &&
         name.back() != '.' && std::ranges::all_of(name, is_allowed);
}

bool is_plain_path(std::string_view path) {
  const size_t slash = path.find('/');
  return is_plain_name(path.substr(0, slash)) &&
         (slash == std::string_view::npos || is_plain_path(path.substr(slash + 1)));
}

std::set<std::string> shard_names(const fs::path& index_file) {
  const json::object index = read_json_object(index_file);
  const json::value* weight_map = index.if_contains("weight_map");
  if (weight_map == nullptr || !weight_map->is_object())
    throw InputError("{} has no weight_map", index_file.string());
  std::set<std::string> names;
  for (const auto& [weight, shard] : weight_map->get_object()) {
    const json::string* name = shard.if_string();
    if (name == nullptr || !is_plain_name(*name) || !name->ends_with(".safetensors")) {
      throw InputError("{} lists {}, which is not a .safetensors file beside it", index_file.string(),
                       to_json(shard));
    }
    names.emplace(*name);
  }
  return names;
}

bool is_vocabulary(std::string_view name) {
  return name == "tokenizer.json" || name.starts_with("vocab.") || name.ends_with(".model");
}

// Offline, the hub cannot say which of the tokenizer's files exist, so any vocabulary will do.
bool is_usable(const fs::path& snapshot, Need need) {
  const auto has = [&](std::string_view name) { return fs::exists(snapshot / name); };
  const auto is_cached_vocabulary = [&](std::string_view name) { return is_vocabulary(name) && has(name); };
  if (!has(config_name) || std::ranges::none_of(text::Tokenizer::file_names(), is_cached_vocabulary))
    return false;
  return need == Need::tokenizer || has(weights_name) ||
         (has(index_name) && std::ranges::all_of(shard_names(snapshot / index_name), has));
}

// Completes the snapshot of the commit that a revision names now.
class SnapshotDownload {
 public:
  SnapshotDownload(const HubId& id, const HubSettings& settings, const HubCache& cache, bool has_fallback)
      : id_(id), settings_(settings), cache_(cache), client_(settings, id.repository, has_fallback) {}

  fs::path run(Need need) {
    fetch_config();
    if (need == Need::everything) require_supported_architecture(cache_.snapshot(commit_) / config_name);
    fetch_tokenizer();
    if (need == Need::everything) {
      fetch_sentence_files();
      fetch_weights();
    }
    // Last, so that an interrupted update leaves the older snapshot in use.
    cache_.set_commit(id_.revision, commit_);
    return cache_.snapshot(commit_);
  }

 private:
  bool is_cached(const std::string& name) const { return fs::exists(cache_.snapshot(commit_) / name); }

  void fetch_config() {
    if (is_commit_hash(id_.revision)) {
      commit_ = id_.revision;
      if (is_cached(config_name)) return;
    }
    const std::optional<HubFile> config = client_.look_up(id_.revision, config_name);
    if (!config) {
      throw HubRefusal("{} is not a local folder, and {} has no such model with a config.json at revision {}",
                       id_.repository, settings_.endpoint, id_.revision);
    }
    if (commit_.empty()) commit_ = config->commit;
    if (!is_cached(config_name)) store(*config);
  }

  void fetch_tokenizer() {
    const auto known_names = text::Tokenizer::file_names();
    std::vector<std::string> names(known_names.begin(), known_names.end());
    // Vocabularies last: one left without its settings would look usable and tokenize wrongly.
    std::ranges::stable_partition(names, std::not_fn(is_vocabulary));
    for (const std::string& name : names) fetch_optional(name);
  }

  void fetch_sentence_files() {
    fetch_optional(module_list_name);
    if (!is_cached(module_list_name)) return;
    for (const std::string& name : sentence_file_names(cache_.snapshot(commit_))) fetch_optional(name);
  }

  void fetch_optional(const std::string& name) {
    if (is_cached(name) || cache_.is_known_absent(commit_, name)) return;
    if (!fetch(name)) cache_.mark_absent(commit_, name);
  }

  // Absent weights are not remembered: a mirror may only be lacking them for now.
  void fetch_weights() {
    if (is_cached(weights_name) || (!is_cached(index_name) && fetch(weights_name))) return;
    if (!fetch(index_name)) throw_no_safetensors();
    for (const std::string& shard : shard_names(cache_.snapshot(commit_) / index_name)) {
      if (!fetch(shard))
        throw InputError("{} lacks {}, which its {} lists", id_.repository, shard, index_name);
    }
  }

  [[noreturn]] void throw_no_safetensors() {
    if (!client_.look_up(commit_, "pytorch_model.bin") &&
        !client_.look_up(commit_, "pytorch_model.bin.index.json")) {
      throw InputError("{} has no weights: neither {} nor {}", id_.repository, weights_name, index_name);
    }
    throw UnsupportedModel(
        "{} has its weights only as a pickle (pytorch_model.bin), which Clary never loads, because it can "
        "run "
        "code. To convert it to safetensors, load the model and its tokenizer with transformers, call "
        "save_pretrained(FOLDER) on both, and give Clary that folder",
        id_.repository);
  }

  // False if the commit has no such file.
  bool fetch(const std::string& name) {
    if (is_cached(name)) return true;
    const std::optional<HubFile> file = client_.look_up(commit_, name);
    if (file) store(*file);
    return file.has_value();
  }

  void store(const HubFile& file) {
    cache_.add(commit_, file.name, file.etag, [&](AtomicFile& blob) { client_.download(file, blob); });
  }

  const HubId& id_;
  const HubSettings& settings_;
  const HubCache& cache_;
  HubClient client_;
  std::string commit_;
};

}  // namespace

std::optional<HubId> parse_hub_id(const std::string& text) {
  const size_t at = text.find('@');
  HubId id{.repository = text.substr(0, at),
           .revision = at == std::string::npos ? "main" : text.substr(at + 1)};
  // The cache writes the slash as "--", so the hub forbids that in names.
  const bool is_id = is_plain_path(id.repository) && std::ranges::count(id.repository, '/') <= 1 &&
                     id.repository.find("--") == std::string::npos && is_plain_path(id.revision);
  return is_id ? std::optional(id) : std::nullopt;
}

bool was_never_fetched(const fs::path& snapshot, const std::string& name) {
  return !fs::exists(snapshot / name) && !HubCache(snapshot).is_known_absent(snapshot.filename(), name);
}

fs::path fetch_from_hub(const HubId& id, Need need) {
  const HubSettings settings = HubSettings::from_environment();
  const HubCache cache(settings.cache_root, id.repository);
  const std::optional<std::string> cached_commit = cache.commit_of(id.revision);
  const bool has_fallback = cached_commit && is_usable(cache.snapshot(*cached_commit), need);
  const auto not_here = [&] {
    return fmt::format("{} is not a local folder, and the cache at {} has no complete copy of it",
                       id.repository, settings.cache_root.string());
  };
  if (settings.offline) {
    if (!has_fallback) throw InputError("{}; unset HF_HUB_OFFLINE to download it", not_here());
    return cache.snapshot(*cached_commit);
  }
  std::string failure;
  try {
    return SnapshotDownload(id, settings, cache, has_fallback).run(need);
  } catch (const HubRefusal& refusal) {
    if (!has_fallback) throw;
    failure = refusal.what();
  } catch (const net::NetworkError& error) {
    if (!has_fallback) throw Error("{}, and the hub did not provide it: {}", not_here(), error.what());
    failure = error.what();
  }
  log::warning("using the cached copy of {}: {}", id.repository, failure);
  return cache.snapshot(*cached_commit);
}

}  // namespace clary::models
