#include "kernels/cpu/vector/formulas.h"
#include "kernels/cpu/vector/product.h"

// Kernels that move or add whole rows.
namespace clary::kernels::CLARY_ISA {
namespace {

// Sums down columns go a strip to a task, which fixes their order whatever the number of threads.
constexpr int strip_width = 192;

template <class Body>
void for_each_row(View matrix, const Body& body) {
  parallel_ranges(matrix.rows, rows_per_task(matrix.cols), [&](int first, int end) {
    for (int r = first; r < end; ++r) body(r);
  });
}

void dropout(Dropout settings, View x, Output y) {
  for_each_row(x, [=](int r) {
    const RowDropout drop(settings, r);
    with_element(x, [&]<class From>(From) {
      with_element(y.view, [&]<class To>(To) {
        for_each_vector(x.cols, [&](int i, int count) CLARY_INLINE_LAMBDA {
          store_or_add(drop(load(x.row<From>(r) + i, count), i), y.view.row<To>(r) + i, count, y.accumulate);
        });
      });
    });
  });
}

void activation_backward(Activation activation, View preactivation, View gradient) {
  for_each_row(gradient, [=](int r) {
    with_element(gradient, [&]<class T>(T) {
      const T* const input = preactivation.row<T>(r);
      T* const row = gradient.row<T>(r);
      for_each_vector(gradient.cols, [=](int i, int count) CLARY_INLINE_LAMBDA {
        store(load(row + i, count) * activation_slope(activation, load(input + i, count)), row + i, count);
      });
    });
  });
}

void gather_rows(View table, std::span<const int> rows, Output y) {
  for_each_row(
      y.view, [&](int r) { copy_rows(table.row_range(rows[r], 1), {y.view.row_range(r, 1), y.accumulate}); });
}

void scatter_add_rows(View x, std::span<const int> rows, View table) {
  parallel_ranges(x.cols, strip_width, [&](int first, int end) {
    for (int r = 0; r < x.rows; ++r)
      copy_rows(x.block(r, 1, first, end - first), {table.block(rows[r], 1, first, end - first), true});
  });
}

}  // namespace

void sum_rows(View x, Output sum) {
  parallel_ranges(x.cols, strip_width, [&](int first, int end) {
    alignas(64) float strip[strip_width] = {};
    // Every row of this view is the same strip.
    const View total{strip, Type::f32, x.rows, end - first, 0};
    copy_rows(x.col_range(first, end - first), {total, true});
    copy_rows(total.row_range(0, 1), {sum.view.col_range(first, end - first), sum.accumulate});
  });
}

void add_row_kernels(Kernels& table) {
  table.dropout = dropout;
  table.activation_backward = activation_backward;
  table.gather_rows = gather_rows;
  table.scatter_add_rows = scatter_add_rows;
  table.sum_rows = sum_rows;
}

}  // namespace clary::kernels::CLARY_ISA
