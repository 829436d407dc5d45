#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/files.h"

namespace clary::models {

bool is_commit_hash(const std::string& text);

// One repository in the cache, laid out and locked as huggingface_hub does it, so that each uses
// what the other downloaded. Callers check that names are safe as paths.
class HubCache {
 public:
  HubCache(const fs::path& root, const std::string& repository);

  // The one that holds a snapshot, for reading.
  explicit HubCache(const fs::path& snapshot) : folder_(snapshot.parent_path().parent_path()) {}

  // The commit that the revision named when it was last fetched.
  std::optional<std::string> commit_of(const std::string& revision) const;
  void set_commit(const std::string& revision, const std::string& commit) const;

  fs::path snapshot(const std::string& commit) const;

  bool is_known_absent(const std::string& commit, const std::string& name) const;
  void mark_absent(const std::string& commit, const std::string& name) const;

  // Puts a file in the commit's snapshot. Contents are stored once under their `etag`, and `write`
  // is called only if no process has stored them yet.
  void add(const std::string& commit, const std::string& name, const std::string& etag,
           const std::function<void(AtomicFile&)>& write) const;

 private:
  fs::path folder_;
  fs::path locks_;
};

}  // namespace clary::models
