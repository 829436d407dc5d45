#include <cmath>
#include <utility>

#include "kernels/cpu/vector/excess.h"
#include "kernels/cpu/vector/formulas.h"
#include "kernels/cpu/vector/product.h"

namespace clary::kernels::CLARY_ISA {
namespace {

template <class Format>
constexpr bool has_excesses = is_int8<Format> && Int8Format::saturates;

template <class Format>
struct PackedWeights {
  PackedWeights(Carver& carver, View weights)
      : panels(Panels::carve<Format>(carver, weights.cols, weights.rows)),
        column_sums(carver.take<float>(is_int8<Format> ? round_up(weights.rows, panel_width) : 0)),
        excesses(carver, has_excesses<Format> ? weights.rows : -1) {}

  Panels panels;
  // What an activation of 1 in every term would give: it takes the zero point back out.
  float* column_sums;
  Excesses excesses;
};

template <class Format>
PackedWeights<Format> packed_at(const void* memory, View weights) {
  Carver carver(static_cast<std::byte*>(const_cast<void*>(memory)));
  return {carver, weights};
}

size_t packed_bytes(View weights, Precision precision) {
  return with_format(precision, [&]<class Format>(Format) {
    return scratch_size<PackedWeights<Format>>(weights) +
           (has_excesses<Format> ? Excesses::list_bytes(weights) : 0);
  });
}

void sum_int8_columns(Panels panels, int panel, float* sums) {
  const Words ones = hn::Set(words, Int8Format::per_word == 4 ? 0x01010101 : 0x00010001);
  for (int col = 0; col < panels.width(panel); col += lanes) {
    Floats sum = splat(0);
    for (int word = 0; word < panels.depth; ++word) {
      sum = Int8Format::multiply_add(sum, ones, hn::Load(words, panels.at(panel) + word * panel_width + col));
    }
    store(hn::ConvertTo(floats, hn::BitCast(ints, sum)), sums + panel * panel_width + col);
  }
}

void pack(View weights, Precision precision, void* memory) {
  with_format(precision, [&]<class Format>(Format) {
    const auto packed = packed_at<Format>(memory, weights);
    parallel_for(packed.panels.count(), 0, [&](int panel, Worker&) {
      pack_transposed<Format>(weights, packed.panels, panel);
      if (is_int8<Format>) sum_int8_columns(packed.panels, panel, packed.column_sums);
    });
    if (has_excesses<Format>) packed.excesses.take_from(weights, packed.panels);
  });
}

// A value is step * (level - zero_level).
struct RowScale {
  float step;
  float zero_level;
};

// Spreads the row's range over the levels 0 to 255, with zero exactly on one of them.
template <class T>
RowScale quantize_row(const T* x, int size, Int8Scales scales, float* smoothed, Int8Format::Element* levels) {
  // Two of each, so that one comparison need not wait for the last.
  Floats low = splat(0);
  Floats high = low;
  Floats other_low = low;
  Floats other_high = low;
  for_each_vector(size, [&](int i, int count) CLARY_INLINE_LAMBDA {
    const Floats value = hn::MulAdd(load(x + i, count), load(scales.input_scales + i, count),
                                    load(scales.input_offsets + i, count));
    store(value, smoothed + i);
    low = std::exchange(other_low, hn::Min(low, value));
    high = std::exchange(other_high, hn::Max(high, value));
  });
  const float lowest = min_of(hn::Min(low, other_low));
  const float step = std::max(max_of(hn::Max(high, other_high)) - lowest, 1e-20F) / 254;
  const float zero_level = std::ceil(-lowest / step);
  const Floats per_step = splat(1 / step);
  const Floats shift = splat(zero_level + round_by_adding);
  constexpr hn::Rebind<Int8Format::Element, hn::ScalableTag<float>> narrow;
  for (int i = 0; i < size; i += lanes) {
    const Words level = hn::BitCast(words, hn::MulAdd(load(smoothed + i), per_step, shift));
    hn::StoreU(hn::TruncateTo(narrow, level), narrow, levels + i);
  }
  return {step, zero_level};
}

// One thread's rows of the left operand, made ready once for all the panels it multiplies them by.
template <class Format>
struct RowBlock {
  RowBlock(Carver& carver, int rows, int cols)
      : left(carver.take<Left>(1)),
        sums(carver.take<float>(rows * panel_width)),
        scales(carver.take<RowScale>(rows)),
        smoothed(carver.matrix(Type::f32, 1, cols)),
        spare(carver.matrix(Format::per_word == 1   ? Type::f32
                            : Format::per_word == 2 ? Type::bf16
                                                    : Type::i8,
                            rows, cols)),
        levels(Panels::carve<Format>(carver, cols, has_excesses<Format> ? rows : 0)),
        turned(carver.matrix(Type::f32, has_excesses<Format> ? panel_width : 0, rows)) {}

  void prepare(View x, const Int8Scales& int8) const {
    if constexpr (is_int8<Format>) {
      with_element(x, [&]<class T>(T) {
        for (int r = 0; r < x.rows; ++r) {
          scales[r] =
              quantize_row(x.row<T>(r), x.cols, int8, smoothed.row(0), spare.row<Int8Format::Element>(r));
        }
      });
      *left = {static_cast<const uint32_t*>(spare.data), x.rows, spare.stride / Format::per_word};
      for (int panel = 0; has_excesses<Format> && panel < levels.count(); ++panel)
        pack_transposed<Format>(spare, levels, panel);
    } else {
      *left = left_operand<Format>(x, spare);
    }
  }

  Left* left;
  float* sums;
  RowScale* scales;
  View smoothed;
  View spare;
  // For Excesses::multiply.
  Panels levels;
  View turned;
};

// With few rows, reading the weights is the cost, and the threads share out the panels. With more,
// each thread takes rows of its own, which then stay in its cache from one kernel to the next.
int rows_per_block(int rows) {
  constexpr int fewest = 8 * tile_rows;
  constexpr int most = 22 * tile_rows;
  const int blocks = std::min(round_up(divide_up(rows, most), cpu_threads()), std::max(1, rows / fewest));
  return round_up(divide_up(rows, blocks), tile_rows);
}

// Calls finish(first_row, first_col, sums, row_scales) for each tile of x times `right`.
template <class Format, class Finish>
void multiply_rows(View x, const Int8Scales& int8, const Excesses* excesses, Panels right,
                   const Finish& finish) {
  const int block_rows = rows_per_block(x.rows);
  const int tasks = divide_up(x.rows, block_rows) * right.count();
  parallel_for(tasks, scratch_size<RowBlock<Format>>(block_rows, x.cols), [&](int task, Worker& worker) {
    const int first_row = task / right.count() * block_rows;
    const int panel = task % right.count();
    Carver carver(worker.scratch);
    const int rows = std::min(block_rows, x.rows - first_row);
    const RowBlock<Format> block(carver, rows, x.cols);
    if (std::exchange(worker.held, first_row) != first_row) block.prepare(x.row_range(first_row, rows), int8);
    if constexpr (has_excesses<Format>)
      excesses->multiply(block.levels, panel * panel_width, block.turned.row_range(0, right.width(panel)),
                         block.sums);
    multiply_panel<Format>(
        *block.left, right, panel, block.sums, has_excesses<Format>,
        [&](int row, View sums) { finish(first_row + row, panel * panel_width, sums, block.scales + row); });
  });
}

template <class Format, class T>
void finish_tile(const Linear& layer, const float* column_sums, int first_col, View sums,
                 const RowScale* scales, View y, View preactivation) {
  const Activation activation = layer.activation;
  for_each_vector(sums.cols, [&](int col, int count) CLARY_INLINE_LAMBDA {
    const Floats bias = load(layer.bias + first_col + col, count);
    const Floats column_sum = is_int8<Format> ? load(column_sums + first_col + col) : bias;
    const Floats column_scale =
        is_int8<Format> ? load(layer.int8.output_scales + first_col + col, count) : bias;
    for (int r = 0; r < sums.rows; ++r) {
      Floats value = load(sums.row(r) + col);
      if constexpr (is_int8<Format>) {
        value = hn::NegMulAdd(splat(scales[r].zero_level), column_sum,
                              hn::ConvertTo(floats, hn::BitCast(ints, value)));
        value = hn::MulAdd(value, column_scale * splat(scales[r].step), bias);
      } else {
        value = value + bias;
      }
      if (preactivation) store(value, preactivation.row<T>(r) + col, count);
      store(activate<Format::coarse>(activation, value), y.row<T>(r) + col, count);
    }
  });
}

void linear(const Linear& layer, View x, View y, View preactivation) {
  const void* memory = layer.packed;
  if (memory == nullptr) {
    std::byte* scratch = shared_scratch(packed_bytes(layer.weights, layer.precision));
    pack(layer.weights, layer.precision, scratch);
    memory = scratch;
  }
  with_format(layer.precision, [&]<class Format>(Format) {
    const auto packed = packed_at<Format>(memory, layer.weights);
    multiply_rows<Format>(x, layer.int8, &packed.excesses, packed.panels,
                          [&](int row, int col, View sums, const RowScale* scales) {
                            const auto tile_of = [&](View whole) {
                              return whole ? whole.block(row, sums.rows, col, sums.cols) : whole;
                            };
                            with_element(y, [&]<class T>(T) {
                              finish_tile<Format, T>(layer, packed.column_sums, col, sums, scales, tile_of(y),
                                                     tile_of(preactivation));
                            });
                          });
  });
}

template <class Format>
struct StraightPanels : Panels {
  StraightPanels(Carver& carver, View source)
      : Panels(carve<Format>(carver, source.rows, source.cols)), source_(source) {}

  void fill() const {
    parallel_ranges(depth, 16,
                    [&](int first, int end) { pack_straight<Format>(source_, *this, first, end); });
  }

 private:
  View source_;
};

void put_tile(View sums, int row, int col, Output whole) {
  copy_rows(sums, {whole.view.block(row, sums.rows, col, sums.cols), whole.accumulate});
}

void linear_input_gradient(const Linear& layer, View y_gradient, Output x_gradient) {
  with_float_format(layer.precision, [&]<class Format>(Format) {
    Carver carver(shared_scratch(scratch_size<StraightPanels<Format>>(layer.weights)));
    const StraightPanels<Format> weights(carver, layer.weights);
    weights.fill();
    multiply_rows<Format>(
        y_gradient, {}, nullptr, weights,
        [&](int row, int col, View sums, const RowScale*) { put_tile(sums, row, col, x_gradient); });
  });
}

void linear_weight_gradient(Precision precision, View x, View y_gradient, Output weight_gradient) {
  with_float_format(precision, [&]<class Format>(Format) {
    using Packed = StraightPanels<Format>;
    Carver carver(shared_scratch(scratch_size<Packed>(x) + scratch_size<Packed>(y_gradient)));
    const Packed outputs(carver, y_gradient);
    const Packed inputs(carver, x);
    outputs.fill();
    inputs.fill();
    parallel_for(outputs.count() * inputs.count(), sizeof(float) * panel_width * panel_width,
                 [&](int task, Worker& worker) {
                   const int down = task / inputs.count();
                   const int across = task % inputs.count();
                   multiply_panel<Format>(
                       outputs.transposed(down), inputs, across, reinterpret_cast<float*>(worker.scratch),
                       false, [&](int row, View sums) {
                         put_tile(sums, down * panel_width + row, across * panel_width, weight_gradient);
                       });
                 });
  });
}

}  // namespace

void add_linear_kernels(Kernels& table) {
  table.packed_bytes = packed_bytes;
  table.pack = pack;
  table.linear = linear;
  table.linear_input_gradient = linear_input_gradient;
  table.linear_weight_gradient = linear_weight_gradient;
}

}  // namespace clary::kernels::CLARY_ISA
