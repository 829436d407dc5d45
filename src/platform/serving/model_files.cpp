#include "platform/serving/model_files.h"

#include "base/archive.h"
#include "platform/environments/image.h"

namespace clary::platform {

void stage_model(Platform& platform, const ModelSpec& model, const fs::path& folder,
                 const Heartbeat& heartbeat) {
  const Image image = identify_image(model.image, read_settings(platform.folder.settings_file()));
  const fs::path unpacked = folder.parent_path() / "unpacked";
  fs::create_directories(unpacked);
  if (model.data && (model.data_is_archive || platform.objects.has_bucket(model.data->bucket)))
    (model.data_is_archive ? download_archive : download_folder)(platform.objects, *model.data, unpacked,
                                                                 heartbeat);
  const std::optional<Location> code = image.has_command() ? std::nullopt : model.code_archive();
  // A program that comes from elsewhere expects the layout that it was written for.
  const bool may_unwrap = !image.has_command() && !code;
  const std::optional<fs::path> top = may_unwrap ? only_entry(unpacked) : std::nullopt;
  fs::rename(top && fs::is_directory(*top) && top->filename() != "code" ? *top : unpacked, folder);
  remove_tree(unpacked);
  // SDK v3's handler copies this folder to /lib, which is read-only here, even when it is empty.
  if (const fs::path libraries = folder / "shared_libs";
      fs::is_directory(libraries) && fs::is_empty(libraries))
    fs::remove(libraries);
  if (code) download_archive(platform.objects, *code, folder / "code", heartbeat);
}

}  // namespace clary::platform
