#pragma once

#include <map>
#include <span>
#include <vector>

#include "models/model.h"

namespace clary::compile {

// What calibration saw at one linear layer's input, channel by channel.
struct InputStatistics {
  void observe(const nn::Tensor& x);

  std::vector<float> lowest;
  std::vector<float> highest;
  std::vector<double> sums;
  int64_t rows = 0;
  // A uniform sample of whole rows, to try quantisations on.
  std::vector<float> sample;
  Random sampler{0};
};

// Runs the texts through an fp32 model.
std::map<const nn::Linear*, InputStatistics> calibrate(models::Model& model,
                                                       std::span<models::Encoded> inputs);

// The int8 form of an fp32 layer, packed. Outlier channels are centred and shrunk, and the weights
// grown to match, by whichever amount gives the least error on the sample.
nn::Linear quantize(const kernels::Kernels& kernels, const nn::Linear& layer, const InputStatistics& inputs);

double squared_distance(std::span<const float> a, std::span<const float> b);

}  // namespace clary::compile
