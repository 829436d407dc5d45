#include "serve/catalog.h"

#include <algorithm>
#include <mutex>

namespace clary::serve {

size_t Catalog::index_of(std::string_view name) const {
  const auto has_name = [&](const Entry& entry) { return entry.default_version->name == name; };
  return std::ranges::find_if(entries_, has_name) - entries_.begin();
}

size_t Catalog::require(std::string_view name) const {
  const size_t index = index_of(name);
  if (index == entries_.size())
    throw NamedError(404, "ModelNotFoundException", fmt::format("Model not found: {}", name));
  return index;
}

ModelHandle Catalog::version_in(const Entry& entry, std::string_view version) {
  if (version.empty()) return entry.default_version;
  const auto found = std::ranges::find(entry.versions, version, &Served::version);
  if (found == entry.versions.end()) {
    throw NamedError(
        404, "ModelVersionNotFoundException",
        fmt::format("Model version: {} does not exist for model: {}", version, entry.default_version->name));
  }
  return *found;
}

void Catalog::check_absent(const Served& model) const {
  const size_t index = index_of(model.name);
  if (index < entries_.size() &&
      std::ranges::count(entries_[index].versions, model.version, &Served::version) > 0) {
    throw NamedError(
        409, "ConflictStatusException",
        fmt::format("Model version {} is already registered for model {}", model.version, model.name));
  }
}

void Catalog::require_absent(const Served& model) const {
  const std::shared_lock lock(mutex_);
  check_absent(model);
}

void Catalog::add(ModelHandle model) {
  const std::scoped_lock lock(mutex_);
  check_absent(*model);
  const size_t index = index_of(model->name);
  if (index == entries_.size()) entries_.push_back({model});
  entries_[index].versions.push_back(std::move(model));
}

ModelHandle Catalog::remove(std::string_view name, std::string_view version) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[require(name)];
  ModelHandle model = version_in(entry, version);
  if (model == entry.default_version && entry.versions.size() > 1) {
    throw NamedError(403, "InvalidModelVersionException",
                     fmt::format("Cannot remove default version for model {}", name));
  }
  std::erase(entry.versions, model);
  std::erase_if(entries_, [](const Entry& other) { return other.versions.empty(); });
  return model;
}

ModelHandle Catalog::find(std::string_view name, std::string_view version) const {
  const std::shared_lock lock(mutex_);
  return version_in(entries_[require(name)], version);
}

void Catalog::set_default(std::string_view name, std::string_view version) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[require(name)];
  entry.default_version = version_in(entry, version);
}

std::vector<ModelHandle> Catalog::defaults() const {
  const std::shared_lock lock(mutex_);
  std::vector<ModelHandle> models;
  models.reserve(entries_.size());
  for (const Entry& entry : entries_) models.push_back(entry.default_version);
  return models;
}

std::vector<ModelHandle> Catalog::versions_of(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  return entries_[require(name)].versions;
}

std::vector<ModelHandle> Catalog::all() const {
  const std::shared_lock lock(mutex_);
  std::vector<ModelHandle> models;
  for (const Entry& entry : entries_)
    models.insert(models.end(), entry.versions.begin(), entry.versions.end());
  return models;
}

}  // namespace clary::serve
