#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/kernels.h"

namespace clary::models {

enum class Pooling { cls, max, mean, mean_sqrt_len, weighted_mean, last_token };

// By the names that sentence-transformers gives them.
const std::map<std::string, Pooling>& poolings_by_name();

// How a text's token vectors become one. As it starts, it is what sentence-transformers does with a
// plain encoder.
struct Embedder {
  struct Dense {
    // Where its weights are, unless the model is compiled.
    std::string folder;
    int inputs = 0;
    int outputs = 0;
    bool has_bias = true;
    kernels::Activation activation = kernels::Activation::tanh;
  };

  // Their results are joined end to end.
  std::vector<Pooling> pooling{Pooling::mean};
  bool pools_prompt = true;
  std::vector<Dense> dense;
  bool normalizes = false;
  // Keeps only this many leading values, without normalising again.
  std::optional<int> kept_dimensions;
  bool lowers_case = false;
  std::map<std::string, std::string> prompts;
  // The text that goes before each input.
  std::string default_prompt;

  // Of a vector before it is cut, for an encoder of this width.
  int width(int hidden) const {
    return dense.empty() ? hidden * static_cast<int>(pooling.size()) : dense.back().outputs;
  }
};

// Pools the rows of `tokens` from `first` on, into a row's width for each mode.
void pool(const kernels::View& tokens, int first, std::span<const Pooling> modes, std::span<float> result);

// Scales to length 1. A vector of zeros stays as it is.
void normalize(std::span<float> vector);

}  // namespace clary::models
