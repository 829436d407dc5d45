#include "data/decoder.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace clary::data {
namespace {

void refuse_binary_formats(std::string_view start, std::string_view source) {
  struct Signature {
    size_t offset;
    std::string_view bytes;
    std::string_view advice;
  };
  using namespace std::string_view_literals;
  static constexpr std::array<Signature, 7> signatures{{
      {0, "PK\x03\x04", "an .xlsx workbook or a zip archive; save it as CSV, or unpack it"},
      {0, "\xD0\xCF\x11\xE0", "an .xls workbook; save it as CSV"},
      {0, "PAR1\x15", "a Parquet file; export it as CSV or JSON Lines"},
      {4, "1AY&SY", "compressed with bzip2; unpack it, or use gzip"},
      {0, "\3757zXZ", "compressed with xz; unpack it, or use gzip"},
      {0, "\x28\xB5\x2F\xFD", "compressed with zstd; unpack it, or use gzip"},
      {256, "\0ustar"sv, "a tar archive; unpack it and name the folder"},
  }};
  for (const auto& [offset, bytes, advice] : signatures) {
    if (start.substr(std::min(offset, start.size())).starts_with(bytes)) {
      throw InputError("{} is {}", source, advice);
    }
  }
}

}  // namespace

Decoder::Decoder(const fs::path& path, std::string_view source, std::string encoding)
    : file_(path == "-" ? gzdopen(dup(STDIN_FILENO), "r") : gzopen(path.c_str(), "re"), gzclose),
      encoding_(std::move(encoding)) {
  if (!file_) throw InputError("cannot read {}: {}", source, std::strerror(errno));
  read_bytes();
  refuse_binary_formats(unread_, source);

  UErrorCode status = U_ZERO_ERROR;
  if (const char* marked = ucnv_detectUnicodeSignature(unread_.data(), unread_.size(), nullptr, &status)) {
    encoding_ = marked;
  }
  from_.adoptInstead(ucnv_open(encoding_.c_str(), &status));
  to_.adoptInstead(ucnv_open("UTF-8", &status));
  ucnv_setToUCallBack(from_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  ucnv_setFromUCallBack(to_.getAlias(), UCNV_FROM_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status)) {
    throw InputError("unknown --encoding \"{}\"; use a name such as windows-1252, Shift_JIS or EUC-KR",
                     encoding_);
  }
}

void Decoder::read_bytes() {
  const int count = gzread(file_.get(), bytes_.data(), bytes_.size());
  unread_ = {bytes_.data(), static_cast<size_t>(std::max(count, 0))};
  is_last_block_ = count <= 0;
  if (!is_last_block_) return;
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) {
    fault_ = std::strerror(errno);
  } else if (status != Z_OK) {
    fault_ = fmt::format("the gzip data is {}; copy or download the file again",
                         status == Z_BUF_ERROR ? "truncated" : "corrupt");
  }
}

std::string_view Decoder::read() {
  char* target = text_.data();
  while (target == text_.data() && !is_finished_) {
    if (unread_.empty() && !is_last_block_) read_bytes();
    const char* next = unread_.data();
    const bool flush = is_last_block_ && fault_.empty();
    UErrorCode status = U_ZERO_ERROR;
    ucnv_convertEx(to_.getAlias(), from_.getAlias(), &target, text_.data() + text_.size(), &next,
                   next + unread_.size(), pivot_.data(), &pivot_source_, &pivot_target_,
                   pivot_.data() + pivot_.size(), /*reset=*/false, flush, &status);
    unread_.remove_prefix(next - unread_.data());
    if (status == U_BUFFER_OVERFLOW_ERROR) break;
    if (U_FAILURE(status)) {
      fault_ = fmt::format(
          "not valid {}; pass --encoding with the file's encoding, such as windows-1252, Shift_JIS or EUC-KR",
          encoding_);
    }
    is_finished_ = is_last_block_ || U_FAILURE(status);
  }
  return {text_.data(), target};
}

}  // namespace clary::data
