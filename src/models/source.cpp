#include "models/source.h"

#include <optional>

#include "base/archive.h"
#include "base/error.h"
#include "models/hub.h"

namespace clary::models {
namespace {

// Hidden files do not count: macOS adds ._name and .DS_Store to what it packs.
std::optional<fs::path> only_entry(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) throw InputError("cannot read {}: {}", folder.string(), error.message());
  std::optional<fs::path> found;
  for (const auto& entry : entries) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (found) return std::nullopt;
    found = entry.path();
  }
  return found;
}

bool has_archive_suffix(std::string_view name) {
  return name.ends_with(".tar.gz") || name.ends_with(".tgz") || name.ends_with(".tar");
}

}  // namespace

ModelSource::ModelSource(const std::string& reference, Need need)
    : reference_(reference), folder_(reference) {
  std::error_code error;
  const fs::file_status status = fs::status(folder_, error);
  if (fs::is_directory(status)) {
    const std::optional<fs::path> entry = only_entry(folder_);
    if (entry && entry->filename() == "model.tar.gz") unpack(*entry);
  } else if (fs::exists(status)) {
    if (fs::exists(folder_.parent_path() / "config.json") && !has_archive_suffix(reference)) {
      throw InputError("{} is one file of a model; give the folder that holds it", reference);
    }
    unpack(reference);
  } else if (status.type() != fs::file_type::not_found) {
    throw InputError("cannot read {}: {}", reference, error.message());
  } else if (has_archive_suffix(reference)) {
    throw InputError("{}: no such file", reference);
  } else {
    const std::optional<HubId> id = parse_hub_id(reference);
    if (!id || fs::is_directory(*folder_.begin(), error)) {
      throw InputError("{}: no such folder; a model is a folder, a model.tar.gz or a Hugging Face id",
                       reference);
    }
    folder_ = fetch_from_hub(*id, need);
  }
}

void ModelSource::unpack(const fs::path& archive) {
  unpacked_ = std::make_unique<TemporaryDirectory>();
  folder_ = unpacked_->path();
  extract_archive(archive, folder_);
  if (const std::optional<fs::path> top = only_entry(folder_); top && fs::is_directory(*top)) folder_ = *top;
}

}  // namespace clary::models
