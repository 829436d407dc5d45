#include "nn/memory.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <vector>

#include "base/machine.h"

namespace clary::nn {
namespace {

constexpr size_t alignment = 64;

class Pool {
 public:
  std::byte* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    for (Region& region : regions_) {
      const auto gap =
          std::ranges::find_if(region.gaps, [&](const auto& entry) { return entry.second >= bytes; });
      if (gap == region.gaps.end()) continue;
      auto rest = region.gaps.extract(gap);
      std::byte* const block = rest.key();
      rest.key() += bytes;
      rest.mapped() -= bytes;
      if (rest.mapped() > 0) region.gaps.insert(std::move(rest));
      return block;
    }
    const size_t size = std::max(bytes, usual_region_bytes);
    Region& region = regions_.emplace_back(Region{map_huge_pages(size), size, {}});
    if (size > bytes) region.gaps[region.memory.get() + bytes] = size - bytes;
    return region.memory.get();
  }

  void give_back(std::byte* block, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    auto& gaps = std::ranges::find_if(regions_, [&](const Region& region) {
                   return block >= region.memory.get() && block < region.memory.get() + region.size;
                 })->gaps;
    auto after = gaps.lower_bound(block);
    if (after != gaps.end() && after->first == block + bytes) {
      bytes += after->second;
      after = gaps.erase(after);
    }
    if (after != gaps.begin() && std::prev(after)->first + std::prev(after)->second == block) {
      std::prev(after)->second += bytes;
    } else {
      gaps.emplace_hint(after, block, bytes);
    }
  }

 private:
  static constexpr size_t usual_region_bytes = size_t{512} << 20;

  struct Region {
    std::shared_ptr<std::byte> memory;
    size_t size;
    std::map<std::byte*, size_t> gaps;
  };

  std::mutex mutex_;
  std::vector<Region> regions_;
};

#ifdef __SANITIZE_ADDRESS__
// AddressSanitizer sees overruns only in blocks of its own.
constexpr bool pooled = false;
#else
constexpr bool pooled = true;
#endif

}  // namespace

std::shared_ptr<void> allocate(size_t bytes) {
  if constexpr (!pooled) {
    constexpr std::align_val_t aligned{alignment};
    return {operator new(bytes, aligned), [](void* block) { operator delete(block, aligned); }};
  }
  static Pool pool;
  const size_t rounded = (std::max<size_t>(bytes, 1) + alignment - 1) / alignment * alignment;
  return {pool.take(rounded), [rounded](std::byte* block) { pool.give_back(block, rounded); }};
}

}  // namespace clary::nn
