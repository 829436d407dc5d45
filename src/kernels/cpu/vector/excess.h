#pragma once

#include "kernels/cpu/vector/product.h"

namespace clary::kernels::CLARY_ISA {

// Without VNNI, two neighbouring int8 products are added in 16 bits, which saturates if the two weights add
// up to more than 128. About one pair in a hundred does. What they have too much is taken out of the
// panels and listed, so that sums stay exact.
class Excesses {
 public:
  // Takes a size that only packed_bytes knows, so it must be carved last.
  Excesses(Carver& carver, int outputs)
      : starts_(carver.take<int>(outputs + 1)), entries_(carver.take<Entry>(0)) {}

  static size_t list_bytes(View weights) {
    size_t count = 0;
    for_each(weights, [&](const Entry&) { ++count; });
    return (count * sizeof(Entry) + 63) / 64 * 64;
  }

  void take_from(View weights, Panels panels) const {
    int count = 0;
    int started = 0;
    for_each(weights, [&](const Entry& entry) {
      while (started <= entry.output) starts_[started++] = count;
      entries_[count++] = entry;
      uint32_t* word =
          panels.at(entry.output / panel_width) + entry.term / 4 * panel_width + entry.output % panel_width;
      int8_t& weight = reinterpret_cast<int8_t*>(word)[entry.term % 4];
      weight = static_cast<int8_t>(weight - entry.excess);
    });
    while (started <= weights.rows) starts_[started++] = count;
  }

  // Starts a panel's `sums` with what its listed weights give. The columns of `levels` are the left operand's
  // rows, so that one entry meets a vector of rows at a time. `turned` is room for the sums, transposed.
  void multiply(Panels levels, int first_output, View turned, float* sums) const {
    std::memset(turned.data, 0, turned.rows * turned.stride * sizeof(float));
    const int first = starts_[first_output];
    const int end = starts_[first_output + turned.rows];
    for (int i = first; i < end; ++i) {
      const Entry entry = entries_[i];
      const Words excess = hn::Set(words, (entry.excess & 0xFFU) << (entry.term % 4 * 8));
      float* const sum = turned.row(entry.output - first_output);
      const uint32_t* const word = levels.data + entry.term / 4 * panel_width;
      for (unsigned row = 0; row < static_cast<unsigned>(levels.cols); row += lanes) {
        const Words rows =
            hn::Load(words, word + (row - row % panel_width) * levels.depth + row % panel_width);
        store(Int8Format::multiply_add(load(sum + row), rows, excess), sum + row);
      }
    }
    pack_transposed<Fp32Format>(turned, {reinterpret_cast<uint32_t*>(sums), levels.cols, turned.rows}, 0);
  }

 private:
  struct Entry {
    int output;
    int term;
    int excess;
  };

  static constexpr int most = 128;

  template <class Visit>
  static void for_each(View weights, const Visit& visit) {
    constexpr hn::ScalableTag<int16_t> pairs;
    for (int output = 0; output < weights.rows; ++output) {
      const int8_t* row = weights.row<int8_t>(output);
      for (int first = 0; first < weights.cols; first += 4 * lanes) {
        const auto both =
            hn::BitCast(pairs, load_lanes(hn::ScalableTag<int8_t>(), row + first, weights.cols - first));
        const auto sums = hn::ShiftRight<8>(hn::ShiftLeft<8>(both)) + hn::ShiftRight<8>(both);
        if (hn::AllFalse(pairs, hn::Abs(sums) > hn::Set(pairs, most))) continue;
        for (int term = first + 1; term < std::min(first + 4 * lanes, weights.cols); term += 2) {
          const int sum = row[term - 1] + row[term];
          if (sum > most || sum < -most) visit(Entry{output, term, sum > 0 ? sum - most : sum + most});
        }
      }
    }
  }

  int* starts_;
  Entry* entries_;
};

}  // namespace clary::kernels::CLARY_ISA
