#pragma once

#include <memory>

#include "net/http.h"
#include "platform/objects/object_reader.h"

namespace clary::api {

inline net::FileBody object_body(std::shared_ptr<platform::ObjectReader> reader, int64_t start,
                                 int64_t length) {
  return {.size = length, .locate = [reader = std::move(reader), start](int64_t position) {
            const auto [descriptor, offset, size] = reader->extent_at(start + position);
            return net::FileRange{descriptor, offset, size};
          }};
}

}  // namespace clary::api
