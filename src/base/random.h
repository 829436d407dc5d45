#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace clary {

// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
 public:
  // Streams of one seed are independent of each other.
  explicit Random(uint64_t seed, uint64_t stream = 0) : state_(seed) { state_ = next() + stream; }

  uint64_t next() {
    uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
    return mixed ^ (mixed >> 31);
  }

  // In [-1, 1).
  float symmetric() { return static_cast<float>(next() >> 40) * 0x1p-23F - 1; }

  std::vector<int> permutation(size_t size) {
    std::vector<int> order(size);
    std::iota(order.begin(), order.end(), 0);
    for (size_t left = size; left > 1; --left) std::swap(order[left - 1], order[next() % left]);
    return order;
  }

 private:
  uint64_t state_;
};

}  // namespace clary
