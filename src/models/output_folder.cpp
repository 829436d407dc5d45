#include "models/output_folder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

OutputFolder::OutputFolder(fs::path path, const fs::path& source_folder)
    : path_(std::move(path)), held_(path_), staging_(path_ / ".clary-partial") {
  std::error_code error;
  if (fs::equivalent(path_, source_folder, error)) {
    throw InputError("{} is the model being read; choose another --output", path_.string());
  }
  interrupted_ = fs::exists(staging_ / config_name) && !fs::exists(path_ / config_name);
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  if (!interrupted_) fs::remove_all(staging_, ignored);
}

std::optional<Config> OutputFolder::existing_model() const {
  try {
    return read_config(path_ / config_name);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void OutputFolder::require_no_model() const {
  std::vector<std::string_view> present = model_file_names();
  std::erase_if(present, [&](std::string_view name) { return !fs::exists(path_ / name); });
  if (!interrupted_ && !present.empty()) {
    throw InputError("{} already holds {}. Choose another --output, or pass --overwrite to delete them.",
                     path_.string(), fmt::join(present, ", "));
  }
}

void OutputFolder::publish(const Model& model) {
  fs::remove_all(staging_);
  fs::create_directory(staging_);
  model.save(staging_);
  interrupted_ = true;
  for (const std::string_view name : model_file_names()) fs::remove(path_ / name);
  for (const std::string_view name : model_file_names()) {
    if (name != config_name && fs::exists(staging_ / name)) fs::rename(staging_ / name, path_ / name);
  }
  sync_directory(path_);
  fs::rename(staging_ / config_name, path_ / config_name);
  sync_directory(path_);
  interrupted_ = false;
}

}  // namespace clary::models
