#include "compile/quantize.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace clary::compile {
namespace {

using nn::Tensor;

constexpr int64_t sample_rows = 384;

// A channel that was quiet in calibration may not stay so, and must not be amplified much.
void raise_to_half_the_median(std::vector<float>& values) {
  std::vector<float> sorted = values;
  std::ranges::nth_element(sorted, sorted.begin() + std::ssize(sorted) / 2);
  const float floor = std::max(sorted[sorted.size() / 2] / 2, 1e-8F);
  for (float& value : values) value = std::max(value, floor);
}

std::vector<float> column_peaks(const Tensor& weight) {
  std::vector<float> peaks(weight.cols);
  for (int r = 0; r < weight.rows; ++r) {
    for (int c = 0; c < weight.cols; ++c) peaks[c] = std::max(peaks[c], std::abs(weight.row(r)[c]));
  }
  raise_to_half_the_median(peaks);
  return peaks;
}

// The layer reads (x - centre) / spread.
nn::Linear quantize_with(const nn::Linear& layer, std::span<const float> means,
                         std::span<const float> centres, std::span<const float> spreads) {
  const int rows = layer.weight.rows;
  const int cols = layer.weight.cols;
  nn::Linear result{.weight = Tensor::uninitialized(rows, cols, nn::Type::i8),
                    .bias = Tensor::uninitialized(1, rows),
                    .precision = nn::Precision::int8,
                    .input_scales = Tensor::uninitialized(1, cols),
                    .input_offsets = Tensor::uninitialized(1, cols),
                    .output_scales = Tensor::uninitialized(1, rows)};
  std::vector<float> mean_inputs(cols);
  for (int c = 0; c < cols; ++c) {
    result.input_scales.floats()[c] = 1 / spreads[c];
    result.input_offsets.floats()[c] = -centres[c] / spreads[c];
    mean_inputs[c] = (means[c] - centres[c]) / spreads[c];
  }
  for (int r = 0; r < rows; ++r) {
    const float* weights = layer.weight.row(r);
    int8_t* levels = result.weight.row<int8_t>(r);
    float peak = 1e-20F;
    for (int c = 0; c < cols; ++c) peak = std::max(peak, std::abs(weights[c] * spreads[c]));
    const float step = result.output_scales.floats()[r] = peak / 127;
    // The bias makes up whatever centring and rounding change for the mean input.
    double bias = layer.bias.floats()[r];
    for (int c = 0; c < cols; ++c) {
      const float level = weights[c] * spreads[c] / step;
      levels[c] = static_cast<int8_t>(level + std::copysign(0.5F, level));
      bias += weights[c] * means[c] - static_cast<float>(levels[c]) * step * mean_inputs[c];
    }
    result.bias.floats()[r] = static_cast<float>(bias);
  }
  return result;
}

}  // namespace

void InputStatistics::observe(const Tensor& x) {
  const size_t width = x.cols;
  lowest.resize(width, std::numeric_limits<float>::max());
  highest.resize(width, std::numeric_limits<float>::lowest());
  sums.resize(width);
  for (int r = 0; r < x.rows; ++r) {
    const float* row = x.row(r);
    for (size_t c = 0; c < width; ++c) {
      lowest[c] = std::min(lowest[c], row[c]);
      highest[c] = std::max(highest[c], row[c]);
      sums[c] += row[c];
    }
    if (++rows <= sample_rows) {
      sample.insert(sample.end(), row, row + width);
    } else if (const size_t slot = sampler.next() % rows; slot < sample_rows) {
      std::copy_n(row, width, sample.data() + slot * width);
    }
  }
}

std::map<const nn::Linear*, InputStatistics> calibrate(models::Model& model,
                                                       std::span<models::Encoded> inputs) {
  std::map<const nn::Linear*, InputStatistics> statistics;

  model.observe_input = [&](const nn::Linear& layer, const Tensor& x) { statistics[&layer].observe(x); };
  Progress progress("calibrating", std::ssize(inputs));
  model.score_all(inputs, &progress);
  model.observe_input = nullptr;
  return statistics;
}

nn::Linear quantize(const kernels::Kernels& kernels, const nn::Linear& layer, const InputStatistics& inputs) {
  const int cols = layer.weight.cols;
  const Tensor sample{{const_cast<float*>(inputs.sample.data()), nn::Type::f32,
                       static_cast<int>(inputs.sample.size()) / cols, cols}};
  nn::Pass pass(kernels, nn::Precision::fp32);
  const Tensor expected = linear(pass, sample, layer);
  const std::vector<float> weight_peaks = column_peaks(layer.weight);
  std::vector<float> means(cols);
  for (int c = 0; c < cols; ++c)
    means[c] = static_cast<float>(inputs.sums[c] / static_cast<double>(inputs.rows));

  nn::Linear best;
  double least_error = 0;
  for (const std::vector<float>& centres : {means, std::vector<float>(cols)}) {
    std::vector<float> peaks(cols);
    for (int c = 0; c < cols; ++c)
      peaks[c] = std::max(inputs.highest[c] - centres[c], centres[c] - inputs.lowest[c]);
    raise_to_half_the_median(peaks);
    for (const float strength : {0.3F, 0.5F, 0.7F}) {
      std::vector<float> spreads(cols);
      for (int c = 0; c < cols; ++c)
        spreads[c] = std::pow(peaks[c], strength) / std::pow(weight_peaks[c], 1 - strength);
      nn::Linear candidate = quantize_with(layer, means, centres, spreads);
      candidate.pack(kernels);
      const double error = squared_distance(linear(pass, sample, candidate).floats(), expected.floats());
      if (!best.weight || error < least_error)
        std::tie(best, least_error) = std::pair(std::move(candidate), error);
    }
  }
  return best;
}

double squared_distance(std::span<const float> a, std::span<const float> b) {
  double total = 0;
  for (size_t i = 0; i < a.size(); ++i) total += (a[i] - b[i]) * (a[i] - b[i]);
  return total;
}

}  // namespace clary::compile
