#pragma once

// This folder is compiled once for each instruction set, into the namespace CLARY_ISA. The linker
// keeps one copy of an inline function, so code here must not instantiate any that live outside
// that namespace and are too large to inline: no containers, no strings.

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "kernels/cpu/parallel.h"
#include "kernels/kernels.h"

#define CLARY_INLINE_LAMBDA __attribute__((always_inline))

namespace clary::kernels::CLARY_ISA {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> floats;
inline constexpr hn::ScalableTag<int32_t> ints;
inline constexpr hn::ScalableTag<uint32_t> words;
inline constexpr int lanes = HWY_LANES(float);

using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;
using Words = hn::Vec<hn::ScalableTag<uint32_t>>;

#ifdef __AVX512BF16__
inline constexpr bool has_bf16 = true;
#else
inline constexpr bool has_bf16 = false;
#endif

constexpr int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }
constexpr int round_up(int value, int multiple) { return divide_up(value, multiple) * multiple; }

HWY_INLINE Floats splat(float value) { return hn::Set(floats, value); }
HWY_INLINE float sum_of(Floats v) { return hn::GetLane(hn::SumOfLanes(floats, v)); }
HWY_INLINE float max_of(Floats v) { return hn::GetLane(hn::MaxOfLanes(floats, v)); }
HWY_INLINE float min_of(Floats v) { return hn::GetLane(hn::MinOfLanes(floats, v)); }

// The first `count` lanes of `v`, and `other` in the rest.
HWY_INLINE Floats first_lanes(Floats v, int count, float other = 0) {
  return count >= lanes ? v : hn::IfThenElse(hn::FirstN(floats, count), v, splat(other));
}

// Reads `count` elements, with zero in the remaining lanes.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_lanes(Tag tag, const void* from, int count) {
  using Lane = hn::TFromD<Tag>;
  if (HWY_LIKELY(count >= static_cast<int>(hn::MaxLanes(Tag()))))
    return hn::LoadU(tag, static_cast<const Lane*>(from));
  Lane padded[hn::MaxLanes(Tag())] = {};
  if (count > 0) std::memcpy(padded, from, count * sizeof(Lane));
  return hn::LoadU(tag, padded);
}

template <class Tag>
HWY_INLINE void store_lanes(hn::Vec<Tag> v, Tag tag, void* to, int count) {
  using Lane = hn::TFromD<Tag>;
  if (HWY_LIKELY(count >= static_cast<int>(hn::MaxLanes(Tag()))))
    return hn::StoreU(v, tag, static_cast<Lane*>(to));
  Lane padded[hn::MaxLanes(Tag())];
  hn::StoreU(v, tag, padded);
  std::memcpy(to, padded, count * sizeof(Lane));
}

inline constexpr hn::Rebind<uint16_t, hn::ScalableTag<float>> halves;

HWY_INLINE Floats load(const float* from, int count = lanes) { return load_lanes(floats, from, count); }
HWY_INLINE Floats load(const BFloat16* from, int count = lanes) {
  return hn::BitCast(floats, hn::ShiftLeft<16>(hn::PromoteTo(words, load_lanes(halves, from, count))));
}

HWY_INLINE void store(Floats v, float* to, int count = lanes) { store_lanes(v, floats, to, count); }
// Rounds to the nearest, ties to even.
HWY_INLINE void store(Floats v, BFloat16* to, int count = lanes) {
#ifdef __AVX512BF16__
  store_lanes(hn::Vec256<uint16_t>{reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(v.raw))}, halves, to, count);
#else
  const Words bits = hn::BitCast(words, v);
  const Words rounded = bits + hn::Set(words, 0x7FFF) + (hn::ShiftRight<16>(bits) & hn::Set(words, 1));
  store_lanes(hn::TruncateTo(halves, hn::ShiftRight<16>(rounded)), halves, to, count);
#endif
}

template <class T>
HWY_INLINE void store_or_add(Floats v, T* to, int count, bool accumulate) {
  store(accumulate ? v + load(to, count) : v, to, count);
}

// Calls body(first, count) along a row. The count is a constant for all but the last call.
template <class Body>
HWY_INLINE void for_each_vector(int size, const Body& body) {
  int first = 0;
  for (; first + lanes <= size; first += lanes) body(first, lanes);
  if (first < size) body(first, size - first);
}

// Calls body with a float or a BFloat16, whichever the view holds, for its type.
template <class Body>
HWY_INLINE void with_element(const View& view, const Body& body) {
  view.type == Type::bf16 ? body(BFloat16{}) : body(float{});
}

// Hands out the parts of a scratch buffer. Over a null buffer it only measures them.
class Carver {
 public:
  explicit Carver(std::byte* buffer = nullptr) : buffer_(buffer) {}

  template <class T>
  T* take(size_t count) {
    T* part = buffer_ == nullptr ? nullptr : reinterpret_cast<T*>(buffer_ + used_);
    used_ += (count * sizeof(T) + 63) / 64 * 64;
    return part;
  }

  // Rows are padded to whole vectors.
  View matrix(Type type, int rows, int cols) {
    const int stride = round_up(cols, 2 * lanes);
    return {take<std::byte>(size_of(type) * rows * stride), type, rows, cols, stride};
  }

  size_t used() const { return used_; }

 private:
  std::byte* buffer_;
  size_t used_ = 0;
};

// The bytes that Scratch(carver, arguments...) takes.
template <class Scratch, class... Arguments>
size_t scratch_size(const Arguments&... arguments) {
  Carver measure;
  [[maybe_unused]] const Scratch parts(measure, arguments...);
  return measure.used();
}

// Each file fills its own entries of the table.
void add_linear_kernels(Kernels&);
void add_attention_kernels(Kernels&);
void add_norm_kernels(Kernels&);
void add_row_kernels(Kernels&);
void add_training_kernels(Kernels&);

void sum_rows(View x, Output sum);

// Enough rows for a task to outweigh the cost of handing it out.
inline int rows_per_task(int cols) { return std::max(1, 4096 / cols); }

}  // namespace clary::kernels::CLARY_ISA
