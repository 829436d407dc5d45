#include "models/source.h"

#include <optional>

#include "base/archive.h"
#include "base/error.h"
#include "models/hub.h"

namespace clary::models {
namespace {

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
    is_from_hub_ = true;
  }
}

bool ModelSource::may_lack(const std::string& name) const {
  return is_from_hub_ && was_never_fetched(folder_, name);
}

void ModelSource::unpack(const fs::path& archive) {
  unpacked_ = std::make_unique<TemporaryDirectory>();
  folder_ = unpacked_->path();
  extract_archive(archive, folder_);
  if (const std::optional<fs::path> top = only_entry(folder_); top && fs::is_directory(*top)) folder_ = *top;
}

}  // namespace clary::models
