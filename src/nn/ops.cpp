#include "nn/ops.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "nn/memory.h"

namespace clary::nn {
namespace {

void expect_equal(std::string_view what, size_t actual, size_t expected) {
  if (actual != expected) throw Error("{} is {}, expected {}", what, actual, expected);
}

kernels::Output output_of(const std::shared_ptr<Gradient>& gradient) {
  return gradient ? gradient->output() : kernels::Output{};
}

// For kernels that can only overwrite: write(view) must fill the view.
template <class Write>
void add_by_overwriting(const kernels::Kernels& kernels, const std::shared_ptr<Gradient>& gradient,
                        const Write& write) {
  const kernels::Output output = output_of(gradient);
  if (!output.accumulate) return write(output.view);
  const Tensor addend = Tensor::uninitialized(output.view.rows, output.view.cols, output.view.type);
  write(addend);
  kernels.dropout({}, addend, output);
}

double log_sum_exp(std::span<const float> values) {
  const double highest = std::ranges::max(values);
  double sum = 0;
  for (const float value : values) sum += std::exp(value - highest);
  return highest + std::log(sum);
}

}  // namespace

void Linear::pack(const kernels::Kernels& kernels) {
  packed = allocate(kernels.packed_bytes(weight, precision));
  kernels.pack(weight, precision, packed.get());
}

void Linear::keep_only_packed() { weight = {{nullptr, weight.type, weight.rows, weight.cols}}; }

Tensor gather_rows(Pass& pass, std::initializer_list<Lookup> lookups) {
  const Lookup& first = *lookups.begin();
  Tensor y = Tensor::uninitialized(static_cast<int>(first.rows.size()), first.table.cols);
  std::vector<std::pair<std::shared_ptr<Gradient>, std::span<const int>>> tracked;
  for (const Lookup& lookup : lookups) {
    if (!lookup.table) continue;
    expect_equal("gather_rows: a table's width", lookup.table.cols, y.cols);
    expect_equal("gather_rows: the number of indices", lookup.rows.size(), y.rows);
    for (const int row : lookup.rows) {
      if (row < 0 || row >= lookup.table.rows)
        throw Error("gather_rows: no row {} in a table of {}", row, lookup.table.rows);
    }
    pass.kernels().gather_rows(lookup.table, lookup.rows, {y, &lookup != &first});
    if (pass.tracks(lookup.table)) tracked.emplace_back(lookup.table.gradient, lookup.rows);
  }
  if (tracked.empty()) return y;
  pass.on_backward(y, [&kernels = pass.kernels(), tracked](const Tensor& upstream) {
    for (const auto& [gradient, rows] : tracked)
      kernels.scatter_add_rows(upstream, rows, gradient->zero_filled());
  });
  return y;
}

Tensor linear(Pass& pass, const Tensor& x, const Linear& layer, Activation activation) {
  expect_equal("linear: the input's width", x.cols, layer.weight.cols);
  if (pass.observe_input) pass.observe_input(layer, x);
  const kernels::Linear product{
      layer.weight,      layer.packed.get(),
      layer.bias.row(0), layer.precision,
      activation,        {layer.input_scales.row(0), layer.input_offsets.row(0), layer.output_scales.row(0)}};
  const bool tracked = pass.tracks(x, layer.weight, layer.bias);
  const Type type = layer.precision == Precision::fp32 ? Type::f32 : pass.activation_type();
  Tensor y = Tensor::uninitialized(x.rows, layer.weight.rows, type);
  const Tensor preactivation =
      tracked && activation != Activation::none ? Tensor::uninitialized(y.rows, y.cols, type) : Tensor{};
  pass.kernels().linear(product, x, y, preactivation);
  if (!tracked) return y;
  pass.on_backward(y, [&kernels = pass.kernels(), &layer, product, x, preactivation](const Tensor& upstream) {
    if (preactivation) kernels.activation_backward(product.activation, preactivation, upstream);
    if (layer.bias.gradient) kernels.sum_rows(upstream, layer.bias.gradient->output());
    if (layer.weight.gradient)
      kernels.linear_weight_gradient(layer.precision, x, upstream, layer.weight.gradient->output());
    if (x.gradient) kernels.linear_input_gradient(product, upstream, x.gradient->output());
  });
  return y;
}

Tensor add_norm(Pass& pass, const Tensor& x, const Tensor& residual, const LayerNorm& norm, float dropout) {
  expect_equal("add_norm: the input's width", x.cols, norm.gain.size());
  if (residual)
    expect_equal("add_norm: the residual's size in f32", residual.bytes(), x.size() * sizeof(float));
  const bool tracked = pass.tracks(x, residual, norm.gain, norm.bias);
  const Tensor normalized = tracked ? Tensor::uninitialized(x.rows, x.cols) : Tensor{};
  const Tensor inverse_deviations = tracked ? Tensor::uninitialized(x.rows, 1) : Tensor{};
  const kernels::AddNorm step{norm.gain.row(0),      norm.bias.row(0), norm.epsilon,
                              pass.dropout(dropout), normalized,       inverse_deviations};
  Tensor y = Tensor::uninitialized(x.rows, x.cols);
  pass.kernels().add_norm(step, x, residual, y);
  if (!tracked) return y;
  pass.on_backward(
      y, [&kernels = pass.kernels(), &norm, step, kept = std::pair(normalized, inverse_deviations),
          x_gradient = x.gradient, residual_gradient = residual.gradient](const Tensor& upstream) {
        add_by_overwriting(kernels, x_gradient, [&](View gradient) {
          kernels.add_norm_backward(step, upstream,
                                    {gradient, output_of(residual_gradient), output_of(norm.gain.gradient),
                                     output_of(norm.bias.gradient)});
        });
      });
  return y;
}

Tensor attention(Pass& pass, const Tensor& qkv, const AttentionOptions& options) {
  expect_equal("attention: the number of tokens", qkv.rows, options.offsets.back());
  expect_equal("attention: the width left over by the heads", qkv.cols % (3 * options.heads), 0);
  if (std::ranges::adjacent_find(options.offsets, std::greater_equal()) != options.offsets.end()) {
    throw Error("attention: a sequence has no tokens");
  }
  const kernels::Attention step{qkv,
                                options.offsets,
                                options.heads,
                                options.first_token_only,
                                pass.precision(),
                                pass.dropout(options.dropout)};
  const int rows = options.first_token_only ? static_cast<int>(options.offsets.size()) - 1 : qkv.rows;
  Tensor context = Tensor::uninitialized(rows, qkv.cols / 3, pass.activation_type());
  pass.kernels().attention(step, context);
  if (!pass.tracks(qkv)) return context;
  pass.on_backward(context, [&kernels = pass.kernels(), step, qkv](const Tensor& upstream) {
    add_by_overwriting(kernels, qkv.gradient,
                       [&](View gradient) { kernels.attention_backward(step, upstream, gradient); });
  });
  return context;
}

Tensor dropout(Pass& pass, const Tensor& x, float rate) {
  const kernels::Dropout mask = pass.dropout(rate);
  if (mask.rate == 0) return x;
  Tensor y = Tensor::uninitialized(x.rows, x.cols, x.type);
  pass.kernels().dropout(mask, x, {y});
  if (!pass.tracks(x)) return y;
  pass.on_backward(y, [&kernels = pass.kernels(), mask, gradient = x.gradient](const Tensor& upstream) {
    kernels.dropout(mask, upstream, gradient->output());
  });
  return y;
}

Tensor reshape(Pass& pass, const Tensor& x, int cols) {
  expect_equal("reshape: the numbers left over", x.size() % cols, 0);
  Tensor y{{x.data, x.type, static_cast<int>(x.size() / cols), cols}, x.storage};
  if (!pass.tracks(x)) return y;
  pass.on_backward(y, [&kernels = pass.kernels(), gradient = x.gradient](const Tensor& upstream) {
    const kernels::Output output = gradient->output();
    kernels.dropout({}, {upstream.data, upstream.type, output.view.rows, output.view.cols}, output);
  });
  return y;
}

double cross_entropy(Pass& pass, const Tensor& logits, std::span<const int> targets, float scale) {
  return cross_entropy(pass, logits, targets, {}, scale);
}

double cross_entropy(Pass& pass, const Tensor& logits, std::span<const int> targets,
                     std::span<const float> class_weights, float scale) {
  expect_equal("cross_entropy: the logits' size in f32", logits.bytes(),
               targets.size() * logits.cols * sizeof(float));
  if (std::ranges::max(targets) >= logits.cols)
    throw Error("cross_entropy: a target is not among the {} classes", logits.cols);
  double loss = 0;
  add_by_overwriting(pass.kernels(), pass.tracks(logits) ? logits.gradient : nullptr, [&](View gradient) {
    const int rows = class_weights.empty() ? logits.rows : 1;
    for (int row = 0; row < logits.rows; row += rows) {
      const float weight = class_weights.empty() || targets[row] < 0 ? 1 : class_weights[targets[row]];
      loss += weight * pass.kernels().cross_entropy(logits.row_range(row, rows), targets.subspan(row, rows),
                                                    scale * weight,
                                                    gradient ? gradient.row_range(row, rows) : gradient);
    }
  });
  return loss;
}

double squared_error(Pass& pass, const Tensor& values, std::span<const float> targets, float scale) {
  expect_equal("squared_error: the values' size in f32", values.bytes(), targets.size_bytes());
  double loss = 0;
  add_by_overwriting(pass.kernels(), pass.tracks(values) ? values.gradient : nullptr, [&](View gradient) {
    for (size_t i = 0; i < targets.size(); ++i) {
      const float error = std::isnan(targets[i]) ? 0 : values.floats()[i] - targets[i];
      loss += double{error} * error;
      if (gradient) gradient.row(0)[i] = 2 * scale * error;
    }
  });
  return loss;
}

double divergence(Pass& pass, const Tensor& logits, const View& wanted, float scale) {
  expect_equal("divergence: the logits' size in f32", logits.bytes(), wanted.size() * sizeof(float));
  double loss = 0;
  add_by_overwriting(pass.kernels(), pass.tracks(logits) ? logits.gradient : nullptr, [&](View gradient) {
    for (int r = 0; r < logits.rows; ++r) {
      const double total = log_sum_exp({logits.row(r), static_cast<size_t>(logits.cols)});
      const double wanted_total = log_sum_exp({wanted.row(r), static_cast<size_t>(logits.cols)});
      for (int c = 0; c < logits.cols; ++c) {
        const double log_given = logits.row(r)[c] - total;
        const double log_wanted = wanted.row(r)[c] - wanted_total;
        loss += std::exp(log_wanted) * (log_wanted - log_given);
        if (gradient)
          gradient.row(r)[c] = scale * static_cast<float>(std::exp(log_given) - std::exp(log_wanted));
      }
    }
  });
  return loss;
}

Tensor convert(const kernels::Kernels& kernels, const View& x, Type type) {
  Tensor y = Tensor::uninitialized(x.rows, x.cols, type);
  kernels.dropout({}, x, {y});
  return y;
}

}  // namespace clary::nn
