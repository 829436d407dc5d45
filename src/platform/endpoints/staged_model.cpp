#include "platform/endpoints/staged_model.h"

#include <fcntl.h>
#include <unistd.h>

namespace clary::platform {
namespace {

constexpr const char* marker = "complete";

}  // namespace

double StagedModel::stage(Platform& platform, const ModelSpec& model, const Heartbeat& heartbeat) {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(50))) heartbeat();
  if (!fs::exists(files()) || (!is_staged_ && !fs::exists(folder_ / marker))) {
    remove_tree(folder_);
    stage_model(platform, model, files(), heartbeat);
  }
  is_staged_ = true;
  uintmax_t bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(files()))
    bytes += entry.is_regular_file() ? entry.file_size() : 0;
  return static_cast<double>(bytes) / (1 << 30);
}

void StagedModel::keep() {
  const std::unique_lock lock(mutex_);
  if (fs::exists(folder_ / marker)) return;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_)) {
    if (fsync(Descriptor(open(entry.path().c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0)
      throw Error("cannot write {} to disk", entry.path().string());
  }
  write_file(folder_ / marker, "");
  sync_directory(folder_.parent_path());
}

}  // namespace clary::platform
