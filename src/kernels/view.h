#pragma once

#include <cstddef>
#include <cstdint>

namespace clary::kernels {

// The upper half of a float.
struct BFloat16 {
  uint16_t bits;
};

enum class Type : uint8_t { f32, bf16, i8 };

constexpr size_t size_of(Type type) { return type == Type::f32 ? 4 : type == Type::bf16 ? 2 : 1; }

// A row-major matrix in memory that belongs to someone else. An empty view stands for "none".
struct View {
  void* data = nullptr;
  Type type = Type::f32;
  int rows = 0;
  int cols = 0;
  ptrdiff_t stride = cols;

  explicit operator bool() const { return data != nullptr; }
  size_t size() const { return static_cast<size_t>(rows) * cols; }
  size_t bytes() const { return size() * size_of(type); }

  template <class T = float>
  T* row(int index) const {
    return static_cast<T*>(data) + index * stride;
  }

  View block(int first_row, int row_count, int first_col, int col_count) const {
    const ptrdiff_t offset = (first_row * stride + first_col) * static_cast<ptrdiff_t>(size_of(type));
    return {static_cast<std::byte*>(data) + offset, type, row_count, col_count, stride};
  }
  View row_range(int first, int count) const { return block(first, count, 0, cols); }
  View col_range(int first, int count) const { return block(0, rows, first, count); }
};

// Where a kernel puts a result: over what is there, or added to it.
struct Output {
  View view;
  bool accumulate = false;
};

}  // namespace clary::kernels
