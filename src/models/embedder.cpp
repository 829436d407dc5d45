#include "models/embedder.h"

#include <algorithm>
#include <cmath>

namespace clary::models {
namespace {

void pool_one(const kernels::View& tokens, int first, Pooling mode, std::span<float> result) {
  using enum Pooling;
  std::copy_n(tokens.row(mode == last_token ? tokens.rows - 1 : first), result.size(), result.begin());
  if (mode == cls || mode == last_token) return;
  if (mode == max) {
    for (int r = first + 1; r < tokens.rows; ++r) {
      std::ranges::transform(result, std::span(tokens.row(r), result.size()), result.begin(),
                             [](float a, float b) { return std::max(a, b); });
    }
    return;
  }
  std::ranges::fill(result, 0);
  float total = 0;
  for (int r = first; r < tokens.rows; ++r) {
    const float weight = mode == weighted_mean ? static_cast<float>(r + 1) : 1;
    const float* row = tokens.row(r);
    for (size_t c = 0; c < result.size(); ++c) result[c] += weight * row[c];
    total += weight;
  }
  const float divisor = mode == mean_sqrt_len ? std::sqrt(total) : total;
  for (float& value : result) value /= divisor;
}

}  // namespace

const std::map<std::string, Pooling>& poolings_by_name() {
  using enum Pooling;
  static const std::map<std::string, Pooling> names{{"cls", cls},
                                                    {"max", max},
                                                    {"mean", mean},
                                                    {"mean_sqrt_len_tokens", mean_sqrt_len},
                                                    {"weightedmean", weighted_mean},
                                                    {"lasttoken", last_token}};
  return names;
}

void pool(const kernels::View& tokens, int first, std::span<const Pooling> modes, std::span<float> result) {
  const size_t width = tokens.cols;
  for (size_t i = 0; i < modes.size(); ++i)
    pool_one(tokens, first, modes[i], result.subspan(i * width, width));
}

void normalize(std::span<float> vector) {
  double squares = 0;
  for (const double value : vector) squares += value * value;
  const auto length = static_cast<float>(std::max(std::sqrt(squares), 1e-12));
  for (float& value : vector) value /= length;
}

}  // namespace clary::models
