#include "compile/variations.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace clary::compile {
namespace {

using nn::Tensor;

// A layer whose outputs are in proportion to its input's cosine with each word.
nn::Linear cosines_with(const kernels::Kernels& kernels, const Tensor& words) {
  nn::LayerNorm norm{Tensor::zeros(1, words.cols), Tensor::zeros(1, words.cols), 1e-12F};
  std::ranges::fill(norm.gain.floats(), 1);
  nn::Pass pass(kernels, nn::Precision::fp32);
  nn::Linear layer{add_norm(pass, words, {}, norm), Tensor::zeros(1, words.rows), nn::Precision::bf16};
  layer.pack(kernels);
  layer.keep_only_packed();
  return layer;
}

}  // namespace

Variations::Variations(const kernels::Kernels& kernels, const Tensor& words,
                       std::span<const models::Sequence> sequences) {
  std::map<int, size_t> uses;
  for (const models::Sequence& sequence : sequences) {
    for (const int id : sequence.ids) ++uses[id];
  }
  std::vector<int> ids;
  for (const auto& [id, count] : uses) {
    // The special tokens are among these.
    if (count >= sequences.size()) continue;
    // Common words hold a sentence together, and the file has enough of them.
    swaps_[id].chance = 0.5F / std::cbrt(static_cast<float>(count));
    ids.push_back(id);
  }
  constexpr size_t at_a_time = 96;
  const int most_alike = std::min(64, words.rows / 8 + 1);
  const nn::Linear cosines = cosines_with(kernels, words);
  nn::Pass pass(kernels, nn::Precision::fp32);
  std::vector<int> order(words.rows);
  for (size_t first = 0; first < ids.size(); first += at_a_time) {
    const auto some = std::span(ids).subspan(first, std::min(at_a_time, ids.size() - first));
    const Tensor scores = linear(pass, gather_rows(pass, {{words, some}}), cosines);
    for (int row = 0; row < scores.rows; ++row) {
      std::iota(order.begin(), order.end(), 0);
      std::ranges::partial_sort(order, order.begin() + most_alike, std::greater(),
                                [score = scores.row(row)](int id) { return score[id]; });
      swaps_[some[row]].alike.assign(order.begin(), order.begin() + most_alike);
    }
  }
}

void Variations::vary(models::Sequence& sequence, Random& random) const {
  // From no swaps to twice the usual, so that natural text is among the lessons.
  const float boldness = 1 + random.symmetric();
  for (int& id : sequence.ids) {
    const auto found = swaps_.find(id);
    if (found == swaps_.end() || std::abs(random.symmetric()) >= boldness * found->second.chance) continue;
    id = found->second.alike[random.next() % found->second.alike.size()];
  }
}

}  // namespace clary::compile
