#include "models/hub_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "base/error.h"
#include "base/log.h"

namespace clary::models {
namespace {

// Only saves downloading a file twice. Writes are atomic, so work goes on where locking fails.
class DownloadLock {
 public:
  DownloadLock(const fs::path& path, const std::string& name)
      : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664)) {
    held_ = flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
    if (held_ || errno != EWOULDBLOCK) return;
    log::info("Waiting for another process that is downloading {}", name);
    held_ = TEMP_FAILURE_RETRY(flock(descriptor_, LOCK_EX)) == 0;
  }
  ~DownloadLock() { close(descriptor_); }
  DownloadLock(const DownloadLock&) = delete;
  DownloadLock& operator=(const DownloadLock&) = delete;

  bool held() const { return held_; }

 private:
  int descriptor_;
  bool held_;
};

std::string folder_name(std::string repository) {
  if (const size_t slash = repository.find('/'); slash != std::string::npos)
    repository.replace(slash, 1, "--");
  return "models--" + repository;
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw Error("cannot create {}: {}; HF_HOME chooses where models are cached", folder.string(),
                error.message());
  }
}

// A process that was killed leaves its AtomicFile behind.
void remove_partial_copies(const fs::path& blob) {
  const std::string prefix = "." + blob.filename().string() + ".";
  for (const auto& entry : fs::directory_iterator(blob.parent_path())) {
    if (entry.path().filename().string().starts_with(prefix)) fs::remove(entry.path());
  }
}

}  // namespace

bool is_commit_hash(const std::string& text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

HubCache::HubCache(const fs::path& root, const std::string& repository)
    : folder_(root / folder_name(repository)), locks_(root / ".locks" / folder_name(repository)) {}

std::optional<std::string> HubCache::commit_of(const std::string& revision) const {
  std::string commit = revision;
  if (!is_commit_hash(commit)) std::ifstream(folder_ / "refs" / revision) >> commit;
  return is_commit_hash(commit) ? std::optional(commit) : std::nullopt;
}

void HubCache::set_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  const fs::path ref = folder_ / "refs" / revision;
  create_folder(ref.parent_path());
  write_file(ref, commit);
}

fs::path HubCache::snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

bool HubCache::is_known_absent(const std::string& commit, const std::string& name) const {
  return fs::exists(folder_ / ".no_exist" / commit / name);
}

// Failure is ignored: a read-only cache still works, at the price of asking again.
void HubCache::mark_absent(const std::string& commit, const std::string& name) const {
  const fs::path marker = folder_ / ".no_exist" / commit / name;
  std::error_code ignored;
  fs::create_directories(marker.parent_path(), ignored);
  std::ofstream(marker).close();
}

void HubCache::add(const std::string& commit, const std::string& name, const std::string& etag,
                   const std::function<void(AtomicFile&)>& write) const {
  const fs::path blob = folder_ / "blobs" / etag;
  for (const fs::path& folder : {locks_, blob.parent_path()}) create_folder(folder);
  const DownloadLock lock(locks_ / (etag + ".lock"), name);
  if (!fs::exists(blob)) {
    if (lock.held()) remove_partial_copies(blob);
    AtomicFile file(blob);
    write(file);
    file.commit();
  }
  const fs::path link = snapshot(commit) / name;
  if (fs::exists(link)) return;
  create_folder(link.parent_path());
  std::error_code error;
  fs::remove(link, error);
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  // Some file systems have no links.
  if (error && !fs::exists(link)) write_file(link, MappedFile(blob).bytes());
}

}  // namespace clary::models
