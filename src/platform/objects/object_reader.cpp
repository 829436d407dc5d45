#include "platform/objects/object_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace clary::platform {

ObjectReader::Extent ObjectReader::extent_at(int64_t position) {
  const auto piece = std::ranges::upper_bound(pieces_, position, {}, &Piece::end);
  if (piece == pieces_.end()) throw Error("{} has no byte {}", object_.info.key, position);
  if (open_piece_ != &*piece) {
    Descriptor file(open(piece->file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw Error("cannot read the data of {}: {}", object_.info.key, std::strerror(errno));
    file_ = std::move(file);
    open_piece_ = &*piece;
  }
  const int64_t start = piece == pieces_.begin() ? 0 : std::prev(piece)->end;
  return {.descriptor = file_.get(), .offset = position - start, .size = piece->end - position};
}

void ObjectReader::read(int64_t position, int64_t size, const std::function<void(std::string_view)>& sink) {
  std::vector<char> block(std::min<int64_t>(size, 256 << 10));
  for (const int64_t end = position + size; position < end;) {
    const Extent extent = extent_at(position);
    const auto wanted = std::min<int64_t>({extent.size, end - position, std::ssize(block)});
    const ssize_t count = TEMP_FAILURE_RETRY(pread(extent.descriptor, block.data(), wanted, extent.offset));
    if (count <= 0) {
      throw Error("cannot read the data of {}: {}", object_.info.key,
                  count < 0 ? std::strerror(errno) : "its file is too short");
    }
    sink({block.data(), static_cast<size_t>(count)});
    position += count;
  }
}

}  // namespace clary::platform
