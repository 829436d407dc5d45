#pragma once

#include <memory>
#include <shared_mutex>
#include <string>
#include <vector>

#include "serve/backend.h"

namespace clary::serve {

struct Served {
  std::string name;
  std::string version = "1.0";
  // As the user gave it.
  std::string reference;
  // "org/name", if it came from the hub.
  std::string hub_id;
  bool loaded_at_startup = true;
  double timeout_seconds = 0;
  double startup_timeout_seconds = 0;
  std::unique_ptr<Backend> backend;
};

// Keeps a model loaded.
using ModelHandle = std::shared_ptr<const Served>;

// A fault that TorchServe has a name for, such as "ModelNotFoundException".
class NamedError : public RequestError {
 public:
  NamedError(int http_status, const char* name, std::string_view message)
      : RequestError(http_status, message), type(name) {}

  const char* type;
};

// The models of one server, each name with one or more versions. Thread-safe. Failures are NamedErrors.
class Catalog {
 public:
  // A name's first version is its default.
  void add(ModelHandle model);
  void require_absent(const Served& model) const;
  // An empty version means the default, which can be removed only when it is the last.
  ModelHandle remove(std::string_view name, std::string_view version);
  ModelHandle find(std::string_view name, std::string_view version) const;
  void set_default(std::string_view name, std::string_view version);

  // These three are in the order of adding.
  std::vector<ModelHandle> defaults() const;
  std::vector<ModelHandle> versions_of(std::string_view name) const;
  std::vector<ModelHandle> all() const;

 private:
  struct Entry {
    ModelHandle default_version;
    std::vector<ModelHandle> versions;
  };

  size_t index_of(std::string_view name) const;
  size_t require(std::string_view name) const;
  void check_absent(const Served& model) const;
  static ModelHandle version_in(const Entry& entry, std::string_view version);

  mutable std::shared_mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace clary::serve
