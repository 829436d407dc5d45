#include "models/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace clary::models {
namespace {

constexpr std::string_view config_name = "config.json";

std::vector<std::string_view> model_file_names() {
  std::vector<std::string_view> names{config_name, "model.safetensors", "model.safetensors.index.json",
                                      "compiled.safetensors"};
  std::ranges::copy(text::Tokenizer::file_names(), std::back_inserter(names));
  return names;
}

}  // namespace

OutputFolder::OutputFolder(fs::path path, const ModelSource& source)
    : path_(std::move(path)), staging_(path_ / ".clary-partial") {
  std::error_code error;
  if (fs::equivalent(path_, source.folder(), error)) {
    throw InputError("{} is the model being read; choose another --output", path_.string());
  }
  created_ = fs::create_directories(path_, error);
  if (error || access(path_.c_str(), W_OK) != 0) {
    throw InputError("cannot write to the folder {}: {}", path_.string(),
                     error ? error.message() : std::strerror(errno));
  }
  lock_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    throw InputError("another clary command is writing to {}", path_.string());
  }
  interrupted_ = fs::exists(staging_ / config_name) && !fs::exists(path_ / config_name);
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  if (!interrupted_) fs::remove_all(staging_, ignored);
  if (created_) fs::remove(path_, ignored);
  close(lock_);
}

std::optional<Config> OutputFolder::existing_model() const {
  try {
    return read_config(path_ / config_name);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void OutputFolder::require_no_model() const {
  for (const std::string_view name : model_file_names()) {
    if (!interrupted_ && fs::exists(path_ / name)) {
      throw InputError(
          "{} already holds a model ({}). Choose another --output, or replace it with --overwrite.",
          path_.string(), name);
    }
  }
}

void OutputFolder::publish(const Model& model) {
  fs::remove_all(staging_);
  fs::create_directory(staging_);
  model.save(staging_);
  interrupted_ = true;
  const std::vector<std::string_view> names = model_file_names();
  for (const std::string_view name : names) fs::remove(path_ / name);
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    if (*name == config_name) sync_directory(path_);
    if (fs::exists(staging_ / *name)) fs::rename(staging_ / *name, path_ / *name);
  }
  sync_directory(path_);
  interrupted_ = false;
}

}  // namespace clary::models
