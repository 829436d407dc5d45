#pragma once

#include <memory>
#include <string>

#include "base/files.h"

namespace clary::models {

// A model's files in a local folder, wherever they came from.
class ModelSource {
 public:
  // How much to download. A local model is whole either way.
  enum class Need { tokenizer, everything };

  // `reference` is a folder, a model.tar.gz, a folder that holds only a model.tar.gz, or a Hugging
  // Face id with an optional @revision.
  explicit ModelSource(const std::string& reference, Need need = Need::everything);

  // Valid for as long as this source lives.
  const fs::path& folder() const { return folder_; }
  const std::string& reference() const { return reference_; }

  // A cached model that is used offline has only the files that some program once asked for.
  bool may_lack(const std::string& name) const;

 private:
  void unpack(const fs::path& archive);

  std::string reference_;
  fs::path folder_;
  bool is_from_hub_ = false;
  std::unique_ptr<TemporaryDirectory> unpacked_;
};

}  // namespace clary::models
