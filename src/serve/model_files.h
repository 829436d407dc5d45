#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/json.h"
#include "models/hub.h"

namespace clary::serve {

// Where a model's files are, before it is known what will run them. A hub model is not downloaded.
struct ModelFiles {
  // `reference` is what ModelSource takes, or a .mar file.
  explicit ModelFiles(const std::string& reference);

  bool has(const fs::path& name) const { return !folder.empty() && fs::exists(folder / name); }
  // A .pt or .pth file, unless there are weights in Hugging Face's formats too.
  std::string torch_file() const;
  bool is_hugging_face() const;

  // Absolute, and inside any one folder that wraps the model. Empty for a hub model.
  fs::path folder;
  std::optional<models::HubId> hub_id;
  // Of a TorchServe archive. Its member "model" is an object.
  std::optional<json::object> manifest;
  // Keeps what was unpacked.
  std::shared_ptr<const void> owner;
};

}  // namespace clary::serve
