#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"
#include "models/source.h"

namespace clary::models {

struct HubId {
  std::string repository;  // "name" or "org/name".
  std::string revision;    // A branch, a tag or a commit.
};

// "org/name@revision"; std::nullopt if the text cannot be an id.
std::optional<HubId> parse_hub_id(const std::string& text);

// The model's folder in the Hugging Face cache, after downloading what it lacks. For a cached model
// this is one HEAD request, to see whether the revision has moved, and none if it is a commit. When
// the hub does not provide a model, the cached copy is used with a warning.
fs::path fetch_from_hub(const HubId& id, ModelSource::Need need);

// Whether nothing has ever asked the hub for this file of a cached model.
bool was_never_fetched(const fs::path& snapshot, const std::string& name);

}  // namespace clary::models
