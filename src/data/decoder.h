#pragma once

#include <unicode/ucnv.h>
#include <zlib.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "base/files.h"

namespace clary::data {

// Turns a file's bytes into blocks of valid UTF-8, through gzip where it applies.
class Decoder {
 public:
  Decoder(const fs::path& path, std::string_view source, std::string encoding);

  // Valid until the next call. Empty at the end of the file, or after all the text before a fault.
  std::string_view read();

  // Left for the caller to report, because it knows the line.
  const std::string& fault() const { return fault_; }

 private:
  void read_bytes();

  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::string encoding_;
  icu::LocalUConverterPointer from_;
  icu::LocalUConverterPointer to_;
  std::array<char, 1 << 16> bytes_;
  std::array<char, 1 << 16> text_;
  std::array<UChar, 1 << 10> pivot_;
  UChar* pivot_source_ = pivot_.data();
  UChar* pivot_target_ = pivot_.data();
  std::string_view unread_;
  bool is_last_block_ = false;
  bool is_finished_ = false;
  std::string fault_;
};

}  // namespace clary::data
