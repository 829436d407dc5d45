#include "models/hub_client.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <fstream>

#include "base/hash.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/unicode.h"
#include "base/user_folders.h"
#include "models/hub_cache.h"

namespace clary::models {
namespace {

using namespace std::chrono_literals;

constexpr size_t sha256_digits = 64;
constexpr int64_t megabyte = 1000000;

net::ClientOptions client_options(const HubSettings& settings, bool one_short_try) {
  if (one_short_try) return {.bearer_token = settings.token, .timeout = 2s, .attempts = 1};
  net::ClientOptions options{.bearer_token = settings.token};
  // Mirrors that fetch a file before answering ask their users to raise this.
  if (const auto seconds = first_variable({"HF_HUB_DOWNLOAD_TIMEOUT"})) {
    options.timeout = std::chrono::seconds(std::clamp(std::strtol(seconds->c_str(), nullptr, 10), 1L, 3600L));
  }
  return options;
}

// A large file is a redirect to storage, described by the X-Linked headers.
bool describes_file(const net::Response& response) { return response.status >= 200 && response.status < 400; }

std::string etag_of(const net::Response& response) {
  std::string etag(response.header("X-Linked-Etag"));
  if (etag.empty()) etag = response.header("ETag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  const bool is_file_name = etag.size() <= 128 && std::ranges::all_of(etag, [](unsigned char c) {
                              return std::isalnum(c) || c == '-';
                            });
  return is_file_name ? etag : "";
}

std::optional<int64_t> size_of(const net::Response& response) {
  std::string_view digits = response.header("X-Linked-Size");
  if (digits.empty() && response.status == 200) digits = response.header("Content-Length");
  int64_t size = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), size).ec != std::errc())
    return std::nullopt;
  return size;
}

}  // namespace

HubSettings HubSettings::from_environment() {
  HubSettings settings;
  settings.cache_root = hub_cache_folder();
  settings.endpoint = first_variable({"HF_ENDPOINT"}).value_or("https://huggingface.co");
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  settings.token = trim(first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}).value_or(""));
  if (settings.token.empty())
    std::ifstream(path_variable({"HF_TOKEN_PATH"}, hub_home_folder() / "token")) >> settings.token;
  const std::string offline =
      fold_case(first_variable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}).value_or(""));
  settings.offline = offline == "1" || offline == "on" || offline == "yes" || offline == "true";
  return settings;
}

HubClient::HubClient(const HubSettings& settings, std::string repository, bool has_fallback)
    : endpoint_(settings.endpoint),
      repository_(std::move(repository)),
      look_ups_(client_options(settings, has_fallback)),
      downloads_(client_options(settings, false)) {}

std::optional<HubFile> HubClient::look_up(const std::string& revision, const std::string& name) {
  const std::string url = url_of(revision, name);
  const net::Response response = look_ups_.head(url);
  // Mirrors leave the error code out.
  const std::string_view code = response.header("X-Error-Code");
  if (response.status == 404 && (code.empty() || code == "EntryNotFound")) return std::nullopt;
  if (!describes_file(response)) throw_failure(response, revision);
  HubFile file{.name = name,
               .commit = std::string(response.header("X-Repo-Commit")),
               .etag = etag_of(response),
               .size = size_of(response)};
  if (!is_commit_hash(file.commit) || file.etag.empty()) {
    throw net::NetworkError(
        "{} did not answer as a model hub does, with a valid X-Repo-Commit and ETag; check "
        "HF_ENDPOINT and any proxy",
        url);
  }
  return file;
}

void HubClient::download(const HubFile& file, AtomicFile& destination) {
  const std::string title = fmt::format("Downloading {} of {}", file.name, repository_);
  if (file.size > 20 * megabyte) log::info("{} ({} MB)", title, *file.size / megabyte);
  Progress progress(title, file.size.value_or(0));
  const auto corrupt = [&](std::string_view what) {
    return net::NetworkError("the download of {} of {} has the wrong {}; try again", file.name, repository_,
                             what);
  };
  Sha256 hash;
  int64_t received = 0;
  const net::Response response =
      downloads_.download(url_of(file.commit, file.name), [&](std::string_view bytes) {
        received += std::ssize(bytes);
        if (file.size && received > *file.size) throw corrupt("size");
        destination.write(bytes);
        hash.update(bytes);
        if (file.size) progress.update(received);
      });
  if (response.status != 200) throw_failure(response, file.commit);
  if (file.size && received != *file.size) throw corrupt("size");
  if (file.etag.size() == sha256_digits && hash.finish() != file.etag) throw corrupt("SHA-256");
}

std::string HubClient::url_of(const std::string& revision, const std::string& name) const {
  // The slashes of refs/pr/1 are not part of the route.
  std::string escaped;
  for (const char c : revision) escaped += c == '/' ? std::string("%2F") : std::string(1, c);
  return fmt::format("{}/{}/resolve/{}/{}", endpoint_, repository_, escaped, name);
}

void HubClient::throw_failure(const net::Response& response, const std::string& revision) const {
  const std::string_view code = response.header("X-Error-Code");
  if (code == "GatedRepo") {
    throw HubRefusal("{} is gated: accept its terms at {}/{} and set HF_TOKEN to your access token",
                     repository_, endpoint_, repository_);
  }
  if (code == "RevisionNotFound") throw HubRefusal("{} has no revision {}", repository_, revision);
  if (response.status == 401 || response.status == 403 || response.status == 404) {
    throw HubRefusal(
        "{} is not a local folder, and {} has no such model or denies access to it (HTTP {}); check "
        "the name, and HF_TOKEN if the model is private",
        repository_, endpoint_, response.status);
  }
  throw net::NetworkError("{} answered {} {}", endpoint_, response.status,
                          net::reason_phrase(response.status));
}

}  // namespace clary::models
