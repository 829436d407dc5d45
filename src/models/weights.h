#pragma once

#include "models/network.h"
#include "models/safetensors.h"

namespace clary::models {

// A compiled model's weights have a name of their own, so that transformers refuses the folder.
std::string_view weights_file_name(const Config& config);

// The weights in a model's folder, under any of the names that transformers has given them.
class StoredWeights {
 public:
  StoredWeights(const fs::path& folder, const Config& config);

  bool has(const Module& module) const;

  // Float weights become f32, except a compiled model's, which keep the type they were stored in.
  void load(const Module& module) const;

 private:
  const std::string* find(const std::string& name) const;
  nn::Tensor read(std::span<const std::string> modules, std::string_view suffix, int rows, int cols,
                  bool is_vector) const;

  fs::path folder_;
  const Config& config_;
  SafetensorsReader reader_;
};

void write_weights(const Network& network, const fs::path& file);

}  // namespace clary::models
