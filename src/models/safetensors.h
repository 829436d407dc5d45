#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "nn/tensor.h"

namespace clary::models {

using Shape = std::vector<int64_t>;
using Metadata = std::map<std::string, std::string>;

// One safetensors file, or several shards. Every fault in them is an InputError that names the file.
class SafetensorsReader {
 public:
  struct Entry {
    std::string dtype;
    Shape shape;
    size_t file;
    uint64_t offset;
  };

  explicit SafetensorsReader(std::vector<fs::path> files);

  const std::map<std::string, Entry>& entries() const { return entries_; }
  const Metadata& metadata() const { return metadata_; }

  // The narrowest type that holds the tensor's values exactly.
  nn::Type type_of(const std::string& name) const;

  // Fills `to`, which has the tensor's size and either its type or f32.
  void read(const std::string& name, nn::View to) const;

 private:
  void read_header(size_t file);

  std::vector<fs::path> files_;
  std::map<std::string, Entry> entries_;
  Metadata metadata_;
};

struct NamedTensor {
  std::string name;
  Shape shape;
  nn::View values;
};

// Atomic.
void write_safetensors(const fs::path& path, std::vector<NamedTensor> tensors, const Metadata& metadata);

}  // namespace clary::models
