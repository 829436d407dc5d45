#pragma once

#include <functional>
#include <vector>

#include "platform/objects/blobs.h"
#include "platform/objects/object.h"

namespace clary::platform {

// One version of an object, readable to the end even if it is replaced or deleted meanwhile.
class ObjectReader {
 public:
  struct Piece {
    fs::path file;
    int64_t end;  // Its place in the object.
  };
  struct Extent {
    int descriptor;
    int64_t offset;
    int64_t size;
  };

  ObjectReader(Object object, Blobs::Pin pin, std::vector<Piece> pieces)
      : object_(std::move(object)), pin_(std::move(pin)), pieces_(std::move(pieces)) {}

  const Object& object() const { return object_; }

  // Where the byte at `position` and some that follow it lie. Valid until the next call.
  Extent extent_at(int64_t position);

  void read(int64_t position, int64_t size, const std::function<void(std::string_view)>& sink);

 private:
  Object object_;
  Blobs::Pin pin_;
  std::vector<Piece> pieces_;
  const Piece* open_piece_ = nullptr;
  Descriptor file_;
};

}  // namespace clary::platform
