#pragma once

#include <type_traits>

#include "kernels/cpu/vector/simd.h"

// A product's operands are 32-bit words that hold one, two or four consecutive terms of a sum.
// A format says how to make such words and how to multiply them, so one loop serves them all.
namespace clary::kernels::CLARY_ISA {

struct Fp32Format {
  using Element = float;
  static constexpr Type type = Type::f32;
  static constexpr int per_word = 1;
  static constexpr bool coarse = false;

  static HWY_INLINE Floats multiply_add(Floats sum, Words left, Words right) {
    return hn::MulAdd(hn::BitCast(floats, left), hn::BitCast(floats, right), sum);
  }

  // Words from `count` terms that lie along a row.
  template <class T>
  static HWY_INLINE Words words_along(const T* terms, int count) {
    return hn::BitCast(words, load(terms, count));
  }

  // A word for each of `count` columns, from the `rows` rows that remain.
  template <class T>
  static HWY_INLINE Words words_down(const T* terms, ptrdiff_t /*stride*/, int /*rows*/, int count) {
    return words_along(terms, count);
  }
};

#ifdef __AVX512BF16__
struct Bf16Format {
  using Element = BFloat16;
  static constexpr Type type = Type::bf16;
  static constexpr int per_word = 2;
  static constexpr bool coarse = true;

  static HWY_INLINE Floats multiply_add(Floats sum, Words left, Words right) {
    return {_mm512_dpbf16_ps(sum.raw, reinterpret_cast<__m512bh>(left.raw),
                             reinterpret_cast<__m512bh>(right.raw))};
  }

  static HWY_INLINE Words words_along(const BFloat16* terms, int count) {
    return hn::BitCast(words, load_lanes(hn::ScalableTag<uint16_t>(), terms, count));
  }
  static HWY_INLINE Words words_along(const float* terms, int count) {
    return narrow(load(terms, count), load(terms + lanes, count - lanes));
  }

  template <class T>
  static HWY_INLINE Words words_down(const T* terms, ptrdiff_t stride, int rows, int count) {
    const Words both = narrow(load(terms, count), rows > 1 ? load(terms + stride, count) : splat(0));
    const Words interleave = hn::Iota(words, 0) * hn::Set(words, 0x10001) + hn::Set(words, lanes << 16);
    return {_mm512_permutexvar_epi16(interleave.raw, both.raw)};
  }

 private:
  static HWY_INLINE Words narrow(Floats first, Floats second) {
    return {reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(second.raw, first.raw))};
  }
};
#else
using Bf16Format = Fp32Format;
#endif

// In memory, because AVX2 has no register to spare.
alignas(64) inline constexpr uint32_t short_ones[16]{0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001,
                                                     0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001,
                                                     0x10001, 0x10001, 0x10001, 0x10001};

// Unsigned activations times signed weights, summed exactly; the sums' bits are an integer's.
struct Int8Format {
#if defined(__x86_64__) && !defined(__AVX512VNNI__) && !defined(__AVXVNNI__)
  // Two products meet in 16 bits; see excess.h.
  static constexpr bool saturates = true;
#else
  static constexpr bool saturates = false;
#endif
#ifdef __x86_64__
  using Element = uint8_t;
#else
  using Element = uint16_t;
#endif
  static constexpr int per_word = 4 / sizeof(Element);
  static constexpr bool coarse = true;

  static HWY_INLINE Floats multiply_add(Floats sum, Words left, Words right) {
    // Given the intrinsics, GCC 12 moves the sums between registers and the stack, at half the speed.
#if defined(__AVX512VNNI__)
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
    return sum;
#elif defined(__AVXVNNI__)
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
    return sum;
#elif defined(__x86_64__)
    Words products;
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw)
        : "v"(left.raw), "v"(right.raw), "m"(short_ones));
    return sum;
#else
    constexpr hn::ScalableTag<int16_t> shorts;
    Ints upper = hn::Zero(ints);
    const Ints lower = hn::ReorderWidenMulAccumulate(ints, hn::BitCast(shorts, left),
                                                     hn::BitCast(shorts, right), hn::Zero(ints), upper);
    return hn::BitCast(floats, hn::BitCast(ints, sum) + hn::RearrangeToOddPlusEven(lower, upper));
#endif
  }

  static HWY_INLINE Words words_along(const int8_t* terms, int count) {
#ifdef __x86_64__
    return hn::BitCast(words, load_lanes(hn::ScalableTag<int8_t>(), terms, count));
#else
    constexpr hn::ScalableTag<int16_t> shorts;
    return hn::BitCast(
        words,
        hn::PromoteTo(shorts, load_lanes(hn::Rebind<int8_t, hn::ScalableTag<int16_t> >(), terms, count)));
#endif
  }
};

template <class Format>
inline constexpr bool is_int8 = std::is_same_v<Format, Int8Format>;

// Calls body with the float format for a precision; a CPU without bf16 multiplies in fp32.
template <class Body>
HWY_INLINE auto with_float_format(Precision precision, const Body& body) {
  return precision == Precision::fp32 ? body(Fp32Format{}) : body(Bf16Format{});
}

template <class Body>
HWY_INLINE auto with_format(Precision precision, const Body& body) {
  return precision == Precision::int8 ? body(Int8Format{}) : with_float_format(precision, body);
}

}  // namespace clary::kernels::CLARY_ISA
