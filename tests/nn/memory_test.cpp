#include "nn/memory.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "support/properties.h"

namespace clary::nn {
namespace {

RC_GTEST_PROP(Memory, LiveBlocksAreAlignedAndNeverOverlap,
              (const std::vector<std::pair<uint8_t, uint16_t>>& requests)) {
  std::map<uint8_t, std::pair<std::shared_ptr<void>, size_t>> slots;
  for (const auto& [key, bytes] : requests) {
    const uint8_t slot = key % 8;
    slots[slot] = {allocate(bytes), bytes};
    RC_ASSERT(reinterpret_cast<uintptr_t>(slots[slot].first.get()) % 64 == 0U);
    std::memset(slots[slot].first.get(), slot, bytes);
    for (const auto& [mark, block] : slots) {
      const std::string_view contents(static_cast<const char*>(block.first.get()), block.second);
      RC_ASSERT(contents == std::string(block.second, static_cast<char>(mark)));
    }
  }
}

}  // namespace
}  // namespace clary::nn
