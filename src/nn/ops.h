#pragma once

#include <initializer_list>
#include <span>

#include "nn/pass.h"

// The ops that models are made of. Index lists and layers must outlive the pass.
namespace clary::nn {

struct Linear {
  // [outputs, inputs]
  Tensor weight;
  Tensor bias;
  Precision precision = Precision::fp32;
  // Only with int8 weights; see kernels::Int8Scales.
  Tensor input_scales;
  Tensor input_offsets;
  Tensor output_scales;
  // Without it, each use lays the weight out afresh, as training needs.
  std::shared_ptr<void> packed;

  // Fixes the weight for inference.
  void pack(const kernels::Kernels&);
  // Frees the weight once it is packed, keeping its shape.
  void keep_only_packed();
};

struct LayerNorm {
  Tensor gain;
  Tensor bias;
  float epsilon = 0;
};

struct Lookup {
  const Tensor& table;
  std::span<const int> rows;
};

struct AttentionOptions {
  std::span<const int> offsets;
  int heads = 1;
  bool first_token_only = false;
  float dropout = 0;
};

// The sum of the chosen rows of each table, in f32. An empty table adds nothing.
Tensor gather_rows(Pass&, std::initializer_list<Lookup> lookups);

Tensor linear(Pass&, const Tensor& x, const Linear& layer, Activation = Activation::none);

// layer_norm(dropout(x) + residual), in f32. The residual may be empty.
Tensor add_norm(Pass&, const Tensor& x, const Tensor& residual, const LayerNorm& norm, float dropout = 0);

// `qkv` is [tokens, 3 * hidden]; the result is [tokens or sequences, hidden].
Tensor attention(Pass&, const Tensor& qkv, const AttentionOptions& options);

Tensor dropout(Pass&, const Tensor& x, float rate);

// The same numbers in the same order, in rows of another width.
Tensor reshape(Pass&, const Tensor& x, int cols);

// The summed loss of the rows whose target is not negative. In training, starts the backward pass
// from `scale` times that sum.
double cross_entropy(Pass&, const Tensor& logits, std::span<const int> targets, float scale = 1);

// The same, with each row's loss multiplied by the weight of its target.
double cross_entropy(Pass&, const Tensor& logits, std::span<const int> targets,
                     std::span<const float> class_weights, float scale);

// The summed squared error of the values whose target is not NaN; `scale` as above.
double squared_error(Pass&, const Tensor& values, std::span<const float> targets, float scale = 1);

// The summed Kullback-Leibler divergence of each row's softmax from that of `wanted`; `scale` as above.
double divergence(Pass&, const Tensor& logits, const View& wanted, float scale = 1);

// A copy in f32 or bf16, outside any pass.
Tensor convert(const kernels::Kernels&, const View& x, Type type);

}  // namespace clary::nn
