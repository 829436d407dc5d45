#pragma once

#include <cstdint>
#include <span>

#include "kernels/view.h"

namespace clary::kernels {

// What a matrix product multiplies. Sums are always 32 bits wide.
enum class Precision : uint8_t { fp32, bf16, int8 };

enum class Activation : uint8_t { none, gelu, gelu_tanh, relu, tanh };

// The mask is a function of the seed and the element's position, so the backward pass makes it again.
struct Dropout {
  float rate = 0;
  uint32_t seed = 0;
};

// The product that int8 weights take part in is
//   y = (x * input_scales + input_offsets) (weights * output_scales)^T + bias,
// with the left factor quantised afresh for each row.
struct Int8Scales {
  const float* input_scales = nullptr;
  const float* input_offsets = nullptr;
  const float* output_scales = nullptr;
};

// y = activation(x weights^T + bias).
struct Linear {
  // [outputs, inputs]. Its data is not read when `packed` is set.
  View weights;
  const void* packed = nullptr;
  const float* bias = nullptr;
  Precision precision = Precision::fp32;
  Activation activation = Activation::none;
  Int8Scales int8;
};

// y = layer_norm(dropout(x) + residual).
struct AddNorm {
  const float* gain = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
  Dropout dropout;
  // Written by the forward pass when set, and read by the backward pass.
  View normalized;
  View inverse_deviations;
};

struct AddNormGradients {
  View x;
  Output residual;
  Output gain;
  Output bias;
};

// Self-attention within each of the packed sequences.
struct Attention {
  // [tokens, 3 * hidden]: queries, keys and values side by side.
  View qkv;
  // The first row of each sequence, then the number of rows.
  std::span<const int> offsets;
  int heads = 1;
  // Only each sequence's first token asks, and the result has a row for each sequence.
  bool first_token_only = false;
  Precision precision = Precision::fp32;
  Dropout dropout;
};

struct AdamStep {
  float learning_rate = 0;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0;
  float gradient_scale = 1;
  // Counted from 1.
  int64_t step = 1;
};

// All that a device provides. Shapes are checked by the caller. A row of a result depends only on
// its own row or sequence, and no result depends on the number of threads.
struct Kernels {
  const char* name = nullptr;
  bool has_bf16 = false;

  // Lays weights out for `linear`, once, in 64-byte aligned memory.
  size_t (*packed_bytes)(View weights, Precision) = nullptr;
  void (*pack)(View weights, Precision, void* packed) = nullptr;

  // `preactivation` is written too when it is set.
  void (*linear)(const Linear&, View x, View y, View preactivation) = nullptr;
  // Multiplies `gradient` in place by the activation's slope.
  void (*activation_backward)(Activation, View preactivation, View gradient) = nullptr;
  void (*linear_input_gradient)(const Linear&, View y_gradient, Output x_gradient) = nullptr;
  void (*linear_weight_gradient)(Precision, View x, View y_gradient, Output weight_gradient) = nullptr;
  void (*sum_rows)(View x, Output sum) = nullptr;

  void (*add_norm)(const AddNorm&, View x, View residual, View y) = nullptr;
  void (*add_norm_backward)(const AddNorm&, View y_gradient, const AddNormGradients&) = nullptr;

  void (*attention)(const Attention&, View context) = nullptr;
  void (*attention_backward)(const Attention&, View context_gradient, View qkv_gradient) = nullptr;

  // With a rate of 0 this copies, converting between f32 and bf16.
  void (*dropout)(Dropout, View x, Output y) = nullptr;
  void (*gather_rows)(View table, std::span<const int> rows, Output y) = nullptr;
  void (*scatter_add_rows)(View x, std::span<const int> rows, View table) = nullptr;

  // The summed loss of the rows whose target is not negative. `gradient`, when set, is that of
  // `scale` times the sum.
  double (*cross_entropy)(View logits, std::span<const int> targets, float scale, View gradient) = nullptr;
  double (*sum_of_squares)(View x) = nullptr;
  void (*adamw)(const AdamStep&, View weights, View gradient, View mean, View variance) = nullptr;
};

// The instruction sets that this CPU can run, fastest first.
std::span<const Kernels> runnable_cpu_kernels();

// The fastest of them, or the one that CLARY_ISA names.
const Kernels& cpu_kernels();

int cpu_threads();

}  // namespace clary::kernels
