#pragma once

#include "kernels/cpu/vector/formats.h"

// The one matrix product that linear layers, attention and their gradients share.
namespace clary::kernels::CLARY_ISA {

// A tile of sums fills the vector registers, leaving room for one step's operands.
inline constexpr int tile_rows = 6;
inline constexpr int tile_vectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;
inline constexpr int panel_width = tile_vectors * lanes;

// The left operand: any layout of words.
struct Left {
  const uint32_t* data;
  int rows;
  ptrdiff_t row_stride;
  ptrdiff_t depth_stride = 1;

  Left row_range(int first, int count) const {
    return {data + first * row_stride, count, row_stride, depth_stride};
  }
};

// The right operand: panels of [depth][panel_width] words, one after another, padded with zeros.
struct Panels {
  uint32_t* data;
  int depth;
  int cols;

  template <class Format>
  static Panels carve(Carver& carver, int terms, int cols) {
    const int depth = divide_up(terms, Format::per_word);
    return {carver.take<uint32_t>(static_cast<size_t>(depth) * round_up(cols, panel_width)), depth, cols};
  }

  int count() const { return divide_up(cols, panel_width); }
  int width(int panel) const { return std::min(panel_width, cols - panel * panel_width); }
  uint32_t* at(int panel) const { return data + static_cast<size_t>(panel) * depth * panel_width; }
  // The same words as a left operand, whose rows are this panel's columns.
  Left transposed(int panel) const { return {at(panel), width(panel), 1, panel_width}; }
};

// Fills one panel from a source whose rows are the panels' columns.
template <class Format>
void pack_transposed(View source, Panels panels, int panel);

// Fills the words from `first` to `end` of every panel, from a source of [terms, cols].
template <class Format>
void pack_straight(View source, Panels panels, int first, int end);

// `source` itself where its rows are already words; otherwise a copy made in `spare`.
template <class Format>
Left left_operand(View source, View spare);

// Up to tile_rows rows times `depth` words of a panel.
struct Tile {
  Left left;
  const uint32_t* right;
  int depth;
  int width;
  // Written in whole vectors.
  float* sums;
  ptrdiff_t sums_stride;
  // Go on from what `sums` holds.
  bool resume = false;
  // Memory to bring into the cache meanwhile, `prefetch_step` bytes for each word of depth.
  const void* prefetch = right;
  ptrdiff_t prefetch_step = 0;
};

template <class Format>
void multiply_tile(const Tile&);

// sums = left x right, for operands that are in the cache. Rows of `sums` are padded to whole vectors.
template <class Format>
void multiply_small(Left left, Panels right, View sums) {
  for (int panel = 0; panel < right.count(); ++panel) {
    for (int row = 0; row < left.rows; row += tile_rows) {
      multiply_tile<Format>({left.row_range(row, std::min(tile_rows, left.rows - row)), right.at(panel),
                             right.depth, right.width(panel), sums.row(row) + panel * panel_width,
                             sums.stride});
    }
  }
}

// Multiplies by one panel, a chunk at a time, while the next chunk streams in from memory. Calls
// finish(first_row, sums) as each tile is complete. `space` holds [left.rows][panel_width]; with `resume`,
// the sums start from what is there.
template <class Format, class Finish>
HWY_INLINE void multiply_panel(Left left, Panels right, int panel, float* space, bool resume,
                               const Finish& finish) {
  constexpr int word_bytes = panel_width * sizeof(uint32_t);
  constexpr int longest_chunk = 48 * 1024 / word_bytes;
  constexpr int cache_line = 64;
  const int chunk = divide_up(right.depth, divide_up(right.depth, longest_chunk));
  const int prefetch_step = std::min(cache_line, divide_up(word_bytes, divide_up(left.rows, tile_rows)));
  for (int first = 0; first < right.depth; first += chunk) {
    const int depth = std::min(chunk, right.depth - first);
    const uint32_t* const words_now = right.at(panel) + first * panel_width;
    const auto* ahead = reinterpret_cast<const std::byte*>(words_now + depth * panel_width);
    for (int row = 0; row < left.rows; row += tile_rows, ahead += prefetch_step * depth) {
      Left rows = left.row_range(row, std::min(tile_rows, left.rows - row));
      rows.data += first * left.depth_stride;
      float* const sums = space + row * panel_width;
      multiply_tile<Format>({rows, words_now, depth, right.width(panel), sums, panel_width,
                             resume || first > 0, ahead, prefetch_step});
      if (first + depth == right.depth)
        finish(row, View{sums, Type::f32, rows.rows, right.width(panel), panel_width});
    }
  }
}

// Copies between f32 and bf16 on the calling thread.
void copy_rows(View from, Output to);

}  // namespace clary::kernels::CLARY_ISA
