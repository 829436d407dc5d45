#pragma once

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "kernels/cpu/vector/simd.h"

// Element-wise functions. The `coarse` forms are for results that are about to lose more than
// their error, to bf16 or int8.
namespace clary::kernels::CLARY_ISA {

// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
  }
}

// Adding this leaves a small float's nearest integer in the low bits.
inline constexpr float round_by_adding = 0x1.8p23F;

// 2^x for x <= 0; the coarse form is within 1e-4 of it, relatively. Stops short of denormal
// results, which are slow to multiply.
template <bool coarse>
HWY_INLINE Floats exp2_of_negative(Floats x) {
  x = hn::Max(splat(-80), x);
  if constexpr (!coarse) return hn::Exp(floats, x * splat(std::numbers::ln2_v<float>));
  const Floats shifted = x + splat(round_by_adding);
  const Floats fraction = x - (shifted - splat(round_by_adding));
  const Floats power = polynomial(fraction, 0.99992804F, 0.693261F, 0.24261163F, 0.05517187F);
  return hn::BitCast(floats, hn::BitCast(ints, power) + hn::ShiftLeft<23>(hn::BitCast(ints, shifted)));
}

HWY_INLINE Floats normal_density(Floats x) {
  constexpr float peak = 0.3989422804F;
  return splat(peak) * exp2_of_negative<false>(x * x * splat(-0.5F * std::numbers::log2e_v<float>));
}

// Abramowitz and Stegun 26.2.17, within 1e-7.
HWY_INLINE Floats normal_distribution(Floats x, Floats density) {
  const Floats t = splat(1) / hn::MulAdd(hn::Abs(x), splat(0.2316419F), splat(1));
  const Floats tail =
      density * t * polynomial(t, 0.319381530F, -0.356563782F, 1.781477937F, -1.821255978F, 1.330274429F);
  return hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

// A minimax fit that reaches exactly 0 and 1 at -4 and 4; within 1.3e-4.
HWY_INLINE Floats coarse_gelu(Floats x) {
  const Floats floored = hn::Max(splat(-4), x);
  const Floats clamped = hn::Min(splat(4), floored);
  const Floats slope =
      polynomial(clamped * clamped, 3.985137414e-1F, -6.549297409e-2F, 9.243242409e-3F, -9.301822762e-4F,
                 6.341916979e-5F, -2.735889438e-6F, 6.628238407e-8F, -6.755970102e-10F);
  return floored * hn::MulAdd(clamped, slope, splat(0.5F));
}

inline constexpr float gelu_tanh_linear = 0.7978845608F;
inline constexpr float gelu_tanh_cubic = gelu_tanh_linear * 0.044715F;

HWY_INLINE Floats gelu_tanh_gate(Floats x) {
  const Floats inner = x * polynomial(x * x, gelu_tanh_linear, gelu_tanh_cubic);
  return polynomial(hn::Tanh(floats, inner), 0.5F, 0.5F);
}

template <bool coarse>
HWY_INLINE Floats activate(Activation activation, Floats x) {
  switch (activation) {
    case Activation::gelu:
      return coarse ? coarse_gelu(x) : x * normal_distribution(x, normal_density(x));
    case Activation::gelu_tanh:
      return x * gelu_tanh_gate(x);
    case Activation::relu:
      return hn::Max(splat(0), x);
    case Activation::tanh:
      return hn::Tanh(floats, x);
    case Activation::none:
      break;
  }
  return x;
}

HWY_INLINE Floats activation_slope(Activation activation, Floats x) {
  switch (activation) {
    case Activation::gelu: {
      const Floats density = normal_density(x);
      return hn::MulAdd(x, density, normal_distribution(x, density));
    }
    case Activation::gelu_tanh: {
      const Floats gate = gelu_tanh_gate(x);
      const Floats inner_slope = polynomial(x * x, gelu_tanh_linear, 3 * gelu_tanh_cubic);
      return hn::MulAdd(splat(2) * x * gate * (splat(1) - gate), inner_slope, gate);
    }
    case Activation::relu:
      return hn::IfThenElseZero(x > splat(0), splat(1));
    case Activation::tanh: {
      const Floats value = hn::Tanh(floats, x);
      return hn::NegMulAdd(value, value, splat(1));
    }
    case Activation::none:
      break;
  }
  return splat(1);
}

// Dropout along one row. Rows are numbered by the kernel, alike in both directions.
class RowDropout {
 public:
  RowDropout(Dropout dropout, uint32_t row)
      : active_(dropout.rate > 0),
        key_(active_ ? scramble(hn::Set(words, dropout.seed + row * 0x9E3779B9U)) : hn::Zero(words)),
        threshold_(hn::Set(ints, static_cast<int32_t>(dropout.rate * 0x1p24F))),
        gain_(splat(1 / (1 - dropout.rate))) {}

  HWY_INLINE Floats operator()(Floats v, int first_col) const {
    if (!active_) return v;
    const Ints draw =
        hn::BitCast(ints, hn::ShiftRight<8>(scramble(key_ + hn::Iota(words, 0) + hn::Set(words, first_col))));
    return hn::IfThenZeroElse(hn::RebindMask(floats, draw < threshold_), v * gain_);
  }

 private:
  // MurmurHash3's finaliser.
  static HWY_INLINE Words scramble(Words x) {
    x = (x ^ hn::ShiftRight<16>(x)) * hn::Set(words, 0x85EBCA6BU);
    x = (x ^ hn::ShiftRight<13>(x)) * hn::Set(words, 0xC2B2AE35U);
    return x ^ hn::ShiftRight<16>(x);
  }

  bool active_;
  Words key_;
  Ints threshold_;
  Floats gain_;
};

}  // namespace clary::kernels::CLARY_ISA
