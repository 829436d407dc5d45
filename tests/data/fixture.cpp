#include "fixture.h"

#include <fstream>

namespace clary::data {

fs::path Reading::save(std::string_view name, std::string_view bytes) const {
  fs::path path = folder.path() / name;
  // Truncating a file makes some file systems flush it, which is slow.
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

Corpus Reading::load(const fs::path& path) {
  testing::internal::CaptureStderr();
  try {
    Corpus corpus = read_corpus(path, options);
    log = testing::internal::GetCapturedStderr();
    return corpus;
  } catch (...) {
    log = testing::internal::GetCapturedStderr();
    throw;
  }
}

}  // namespace clary::data
