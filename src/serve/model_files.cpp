#include "serve/model_files.h"

#include <algorithm>
#include <vector>

#include "base/archive.h"
#include "base/error.h"
#include "models/model.h"

namespace clary::serve {
namespace {

constexpr const char* manifest_path = "MAR-INF/MANIFEST.json";

std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::vector<fs::path> entries(fs::directory_iterator(folder), {});
  std::erase_if(entries, [](const fs::path& entry) {
    return entry.filename().string().starts_with('.') || entry.filename() == "__MACOSX";
  });
  std::ranges::sort(entries);
  return entries;
}

// A folder that has a meaning of its own in a model.
bool is_part_of_model(const fs::path& folder) {
  return folder.filename() == "code" || folder.filename() == "MAR-INF" ||
         folder.filename() == models::checkpoint_folder_name;
}

}  // namespace

ModelFiles::ModelFiles(const std::string& reference) {
  std::error_code unreadable;
  // ModelSource explains a path that is missing.
  const bool is_local = reference.empty() || fs::exists(*fs::path(reference).begin(), unreadable) ||
                        reference.ends_with(".tgz") || reference.find(".tar") != std::string::npos;
  if (reference.ends_with(".mar") && !fs::is_directory(reference, unreadable)) {
    const auto unpacked = std::make_shared<TemporaryDirectory>();
    extract_zip(reference, unpacked->path());
    folder = unpacked->path();
    owner = unpacked;
  } else if (const auto id = models::parse_hub_id(reference); id && !is_local) {
    hub_id = id;
    return;
  } else {
    const auto source = std::make_shared<models::ModelSource>(reference);
    folder = fs::absolute(source->folder());
    // An archive of nothing but code/ has been unwrapped.
    if (source->folder() != reference && is_part_of_model(folder)) folder = folder.parent_path();
    owner = source;
  }
  if (const std::vector<fs::path> entries = visible_entries(folder);
      entries.size() == 1 && fs::is_directory(entries[0]) && !is_part_of_model(entries[0])) {
    folder = entries[0];
  }
  if (!has(manifest_path)) return;
  manifest = read_json_object(folder / manifest_path);
  if (!(*manifest)["model"].is_object()) throw InputError(R"({}: the manifest has no "model")", reference);
}

std::string ModelFiles::torch_file() const {
  std::string found;
  if (folder.empty()) return found;
  for (const fs::path& entry : visible_entries(folder)) {
    const std::string name = entry.filename();
    if (name.ends_with(".safetensors") || name.starts_with("pytorch_model")) return "";
    if (name.ends_with(".pt") || name.ends_with(".pth")) found = name;
  }
  return found;
}

bool ModelFiles::is_hugging_face() const {
  return hub_id || (has("config.json") && torch_file().empty() &&
                    read_file(folder / "config.json").find(R"("model_type")") != std::string::npos);
}

}  // namespace clary::serve
