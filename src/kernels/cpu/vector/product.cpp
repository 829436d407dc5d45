#include "kernels/cpu/vector/product.h"

namespace clary::kernels::CLARY_ISA {
namespace {

template <class Format, int rows, int vectors>
void multiply_in_registers(const Tile& tile) {
  Floats sums[rows][vectors];
#pragma GCC unroll 8
  for (int r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v)
      sums[r][v] = tile.resume ? load(tile.sums + r * tile.sums_stride + v * lanes) : splat(0);
  }
  const uint32_t* left = tile.left.data;
  const ptrdiff_t row_stride = tile.left.row_stride;
  const ptrdiff_t depth_stride = tile.left.depth_stride;
  const auto* prefetch = static_cast<const char*>(tile.prefetch);
  const ptrdiff_t prefetch_step = tile.prefetch_step;
  const uint32_t* right = tile.right;
  const uint32_t* const end = right + tile.depth * panel_width;
  do {
    Words columns[vectors];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) columns[v] = hn::Load(words, right + v * lanes);
    __builtin_prefetch(prefetch, 0, 2);
#pragma GCC unroll 8
    for (int r = 0; r < rows; ++r) {
      uint32_t word = 0;
      std::memcpy(&word, left + r * row_stride, sizeof word);
      const Words broadcast = hn::Set(words, word);
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) sums[r][v] = Format::multiply_add(sums[r][v], broadcast, columns[v]);
    }
    left += depth_stride;
    prefetch += prefetch_step;
    right += panel_width;
  } while (right != end);
  float* const results = tile.sums;
  const ptrdiff_t results_stride = tile.sums_stride;
#pragma GCC unroll 8
  for (int r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) store(sums[r][v], results + r * results_stride + v * lanes);
  }
}

template <class Format, int rows, int vectors>
HWY_INLINE void choose_tile_shape(const Tile& tile) {
  if constexpr (vectors > 1) {
    if (tile.width <= (vectors - 1) * lanes) return choose_tile_shape<Format, rows, vectors - 1>(tile);
  }
  if constexpr (rows > 1) {
    if (tile.left.rows < rows) return choose_tile_shape<Format, rows - 1, vectors>(tile);
  }
  multiply_in_registers<Format, rows, vectors>(tile);
}

// Each round rotates an element's index by one bit, so log2(lanes) rounds swap row and column.
HWY_INLINE void transpose(Words (&square)[lanes]) {
#pragma GCC unroll 4
  for (int round = 1; round < lanes; round *= 2) {
    Words mixed[lanes];
#pragma GCC unroll 8
    for (int i = 0; i < lanes / 2; ++i) {
      mixed[i] = hn::ConcatEven(words, square[2 * i + 1], square[2 * i]);
      mixed[i + lanes / 2] = hn::ConcatOdd(words, square[2 * i + 1], square[2 * i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) square[i] = mixed[i];
  }
}

// The rare square at an edge goes through a padded copy, which keeps the usual path in registers.
template <class Format, class T>
void pack_square(View source, uint32_t* to, int depth) {
  constexpr int terms = lanes * Format::per_word;
  T padded[lanes * terms];
  if (source.rows < lanes || source.cols < terms) {
    std::memset(padded, 0, sizeof padded);
    for (int r = 0; r < source.rows; ++r)
      std::memcpy(padded + r * terms, source.row<T>(r), source.cols * sizeof(T));
    source = {padded, source.type, lanes, terms};
  }
  Words square[lanes];
#pragma GCC unroll 16
  for (int r = 0; r < lanes; ++r) square[r] = Format::words_along(source.row<T>(r), terms);
  transpose(square);
#pragma GCC unroll 16
  for (int word = 0; word < lanes; ++word) {
    if (word < depth) hn::Store(square[word], words, to + word * panel_width);
  }
}

template <class Format, class T>
void pack_squares(View source, Panels panels, int panel) {
  for (int col = 0; col < panels.width(panel); col += lanes) {
    for (int word = 0; word < panels.depth; word += lanes) {
      const int term = word * Format::per_word;
      const View square = source.block(panel * panel_width + col, std::min(lanes, panels.width(panel) - col),
                                       term, std::min(lanes * Format::per_word, source.cols - term));
      pack_square<Format, T>(square, panels.at(panel) + word * panel_width + col, panels.depth - word);
    }
  }
}

}  // namespace

template <class Format>
void multiply_tile(const Tile& tile) {
  choose_tile_shape<Format, tile_rows, tile_vectors>(tile);
}

template <class Format>
void pack_transposed(View source, Panels panels, int panel) {
  if constexpr (is_int8<Format>) {
    pack_squares<Format, int8_t>(source, panels, panel);
  } else {
    with_element(source, [&]<class T>(T) { pack_squares<Format, T>(source, panels, panel); });
  }
}

template <class Format>
void pack_straight(View source, Panels panels, int first, int end) {
  with_element(source, [=]<class T>(T) {
    for (int word = first; word < end; ++word) {
      const int term = word * Format::per_word;
      for_each_vector(source.cols, [&](unsigned col, int count) CLARY_INLINE_LAMBDA {
        hn::Store(Format::words_down(source.row<T>(term) + col, source.stride, source.rows - term, count),
                  words, panels.at(col / panel_width) + word * panel_width + col % panel_width);
      });
    }
  });
}

template <class Format>
Left left_operand(View source, View spare) {
  const bool whole_words = source.cols % Format::per_word == 0 && source.stride % Format::per_word == 0;
  if (source.type != Format::type || !whole_words) {
    with_element(source, [=]<class T>(T) {
      constexpr int terms = lanes * Format::per_word;
      for (int r = 0; r < source.rows; ++r) {
        for (int col = 0; col < source.cols; col += terms) {
          hn::StoreU(Format::words_along(source.row<T>(r) + col, source.cols - col), words,
                     reinterpret_cast<uint32_t*>(spare.row<typename Format::Element>(r) + col));
        }
      }
    });
    return {static_cast<const uint32_t*>(spare.data), source.rows, spare.stride / Format::per_word};
  }
  return {static_cast<const uint32_t*>(source.data), source.rows, source.stride / Format::per_word};
}

void copy_rows(View from, Output to) {
  with_element(from, [=]<class From>(From) {
    with_element(to.view, [=]<class To>(To) {
      for (int r = 0; r < from.rows; ++r) {
        for_each_vector(from.cols, [&](int col, int count) CLARY_INLINE_LAMBDA {
          store_or_add(load(from.row<From>(r) + col, count), to.view.row<To>(r) + col, count, to.accumulate);
        });
      }
    });
  });
}

template void multiply_tile<Int8Format>(const Tile&);
template void pack_transposed<Int8Format>(View, Panels, int);
template void multiply_tile<Fp32Format>(const Tile&);
template void pack_transposed<Fp32Format>(View, Panels, int);
template void pack_straight<Fp32Format>(View, Panels, int, int);
template Left left_operand<Fp32Format>(View, View);
#ifdef __AVX512BF16__
template void multiply_tile<Bf16Format>(const Tile&);
template void pack_transposed<Bf16Format>(View, Panels, int);
template void pack_straight<Bf16Format>(View, Panels, int, int);
template Left left_operand<Bf16Format>(View, View);
#endif

}  // namespace clary::kernels::CLARY_ISA
