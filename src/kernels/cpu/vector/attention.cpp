#include <cmath>
#include <limits>
#include <utility>

#include "kernels/cpu/vector/formulas.h"
#include "kernels/cpu/vector/product.h"

namespace clary::kernels::CLARY_ISA {
namespace {

// One head of one sequence.
class Head {
 public:
  Head(const Attention& attention, int index)
      : attention_(attention), sequence_(index / attention.heads), head_(index % attention.heads) {}

  int length() const { return attention_.offsets[sequence_ + 1] - first_row(); }
  int query_count() const { return attention_.first_token_only ? 1 : length(); }
  int size() const { return attention_.qkv.cols / 3 / attention_.heads; }
  float score_scale() const { return 1 / std::sqrt(static_cast<float>(size())); }

  View queries(View qkv) const { return part(qkv, 0); }
  View keys(View qkv) const { return part(qkv, 1); }
  View values(View qkv) const { return part(qkv, 2); }
  View context(View all) const {
    return all.block(attention_.first_token_only ? sequence_ : first_row(), query_count(), head_ * size(),
                     size());
  }

  RowDropout dropout(int query) const {
    return {attention_.dropout, static_cast<uint32_t>((first_row() + query) * attention_.heads + head_)};
  }

 private:
  int first_row() const { return attention_.offsets[sequence_]; }
  View part(View qkv, int which) const {
    return qkv.block(first_row(), length(), which * (qkv.cols / 3) + head_ * size(), size());
  }

  const Attention& attention_;
  int sequence_;
  int head_;
};

int head_count(const Attention& attention) {
  return static_cast<int>(attention.offsets.size() - 1) * attention.heads;
}

Head longest_head(const Attention& attention) {
  int longest = 0;
  for (int index = 0; index < head_count(attention); index += attention.heads) {
    if (Head(attention, index).length() > Head(attention, longest).length()) longest = index;
  }
  return {attention, longest};
}

template <class Format>
Panels fill_transposed(Panels panels, View source) {
  for (int panel = 0; panel < panels.count(); ++panel) pack_transposed<Format>(source, panels, panel);
  return panels;
}

template <class Format>
Panels fill_straight(Panels panels, View source) {
  pack_straight<Format>(source, panels, 0, panels.depth);
  return panels;
}

// Calls use(col, e) with e = exp(scale * (score - the row's highest)), zero past the row's end.
// Returns 1 / the sum of e. Rows are padded to whole vectors.
template <class Format, class Use>
HWY_INLINE float exponentiate(const float* scores, int length, float scale, const Use& use) {
  constexpr float lowest = std::numeric_limits<float>::lowest();
  Floats highest = splat(lowest);
  for_each_vector(length, [&](int col, int count) CLARY_INLINE_LAMBDA {
    highest = hn::Max(highest, first_lanes(load(scores + col), count, lowest));
  });
  highest = hn::MaxOfLanes(floats, highest);
  const Floats gain = splat(scale * std::numbers::log2e_v<float>);
  Floats sum = splat(0);
  for_each_vector(length, [&](int col, int count) CLARY_INLINE_LAMBDA {
    const Floats power =
        first_lanes(exp2_of_negative<Format::coarse>((load(scores + col) - highest) * gain), count);
    sum = sum + power;
    use(col, power);
  });
  return 1 / sum_of(sum);
}

template <class Format>
class Forward {
 public:
  // Few enough that their scores stay in the nearest caches.
  static constexpr int queries_per_pass = 4 * tile_rows;

  Forward(Carver& carver, const Head& head)
      : head_(head),
        keys_(Panels::carve<Format>(carver, head.size(), head.length())),
        values_(Panels::carve<Format>(carver, head.length(), head.size())),
        spare_(carver.matrix(Format::type, queries_per_pass, head.size())),
        scores_(carver.matrix(Type::f32, queries_per_pass, head.length())),
        weights_(carver.matrix(Format::type, queries_per_pass, head.length())),
        mixed_(carver.matrix(Type::f32, queries_per_pass, head.size())) {}

  void pack(View qkv) const {
    fill_transposed<Format>(keys_, head_.keys(qkv));
    fill_straight<Format>(values_, head_.values(qkv));
  }

  void attend(View qkv, int first, int rows, View all_context) const {
    multiply_small<Format>(left_operand<Format>(head_.queries(qkv).row_range(first, rows), spare_), keys_,
                           scores_);
    float normalizers[queries_per_pass];
    const int length = head_.length();
    const float scale = head_.score_scale();
    for (int r = 0; r < rows; ++r) {
      const RowDropout dropout = head_.dropout(first + r);
      auto* const weights = weights_.row<typename Format::Element>(r);
      normalizers[r] = exponentiate<Format>(
          scores_.row(r), length, scale,
          [&](int col, Floats power) CLARY_INLINE_LAMBDA { store(dropout(power, col), weights + col); });
    }
    multiply_small<Format>(
        {static_cast<const uint32_t*>(weights_.data), rows, weights_.stride / Format::per_word}, values_,
        mixed_);
    const View context = head_.context(all_context).row_range(first, rows);
    const View mixed = mixed_;
    with_element(context, [&]<class T>(T) {
      for (int r = 0; r < rows; ++r) {
        for_each_vector(context.cols, [&](int col, int count) CLARY_INLINE_LAMBDA {
          store(load(mixed.row(r) + col) * splat(normalizers[r]), context.row<T>(r) + col, count);
        });
      }
    });
  }

 private:
  Head head_;
  Panels keys_;
  Panels values_;
  View spare_;
  View scores_;
  View weights_;
  View mixed_;
};

void attention(const Attention& attention, View context) {
  with_float_format(attention.precision, [&]<class Format>(Format) {
    constexpr int per_pass = Forward<Format>::queries_per_pass;
    constexpr int per_task = 6 * per_pass;
    const Head longest = longest_head(attention);
    const int tasks_per_head = divide_up(longest.query_count(), per_task);
    parallel_for(head_count(attention) * tasks_per_head, scratch_size<Forward<Format>>(longest),
                 [&](int task, Worker& worker) {
                   const int index = task / tasks_per_head;
                   const Head head(attention, index);
                   Carver carver(worker.scratch);
                   const Forward<Format> forward(carver, head);
                   const int start = task % tasks_per_head * per_task;
                   const int end = std::min(start + per_task, head.query_count());
                   for (int first = start; first < end; first += per_pass) {
                     if (std::exchange(worker.held, index) != index) forward.pack(attention.qkv);
                     forward.attend(attention.qkv, first, std::min(per_pass, end - first), context);
                   }
                 });
  });
}

// Makes the probabilities again instead of keeping a square of them for every head and layer.
template <class Format>
class Backward {
 public:
  Backward(Carver& carver, const Head& head)
      : head_(head),
        by_token_(Panels::carve<Format>(carver, head.size(), head.length())),
        keys_(Panels::carve<Format>(carver, head.length(), head.size())),
        by_query_(Panels::carve<Format>(carver, head.query_count(), head.size())),
        square_(Panels::carve<Format>(carver, head.query_count(), head.length())),
        spare_(carver.matrix(Format::type, head.query_count(), std::max(head.size(), head.length()))),
        weights_(carver.matrix(Type::f32, head.query_count(), head.length())),
        slopes_(carver.matrix(Type::f32, head.query_count(), head.length())),
        result_(carver.matrix(Type::f32, head.length(), head.size())) {}

  void run(View qkv, View context_gradient, View qkv_gradient) const {
    const int asking = head_.query_count();
    const View queries = head_.queries(qkv).row_range(0, asking);
    const View upstream = head_.context(context_gradient);
    multiply_small<Format>(left_operand<Format>(queries, spare_),
                           fill_transposed<Format>(by_token_, head_.keys(qkv)), weights_);
    multiply_small<Format>(left_operand<Format>(upstream, spare_),
                           fill_transposed<Format>(by_token_, head_.values(qkv)), slopes_);
    for (int query = 0; query < asking; ++query) through_softmax(query);

    multiply_small<Format>(left_operand<Format>(slopes_, spare_),
                           fill_straight<Format>(keys_, head_.keys(qkv)), result_);
    std::memset(result_.row(asking), 0, (result_.rows - asking) * result_.stride * sizeof(float));
    copy_rows(result_, {head_.queries(qkv_gradient)});
    multiply_transposed(slopes_, queries, head_.keys(qkv_gradient));
    multiply_transposed(weights_, upstream, head_.values(qkv_gradient));
  }

 private:
  // Turns scores into the weights that met the values, and those weights' gradients into the scores'.
  void through_softmax(int query) const {
    float* const weights = weights_.row(query);
    float* const slopes = slopes_.row(query);
    const int length = head_.length();
    const RowDropout dropout = head_.dropout(query);
    Floats weighted = splat(0);
    const float normalizer = exponentiate<Format>(weights, length, head_.score_scale(),
                                                  [&](int col, Floats power) CLARY_INLINE_LAMBDA {
                                                    const Floats slope = dropout(load(slopes + col), col);
                                                    weighted = hn::MulAdd(power, slope, weighted);
                                                    store(power, weights + col);
                                                    store(slope, slopes + col);
                                                  });
    const Floats mean_slope = splat(sum_of(weighted) * normalizer);
    const Floats scale = splat(head_.score_scale());
    for (int col = 0; col < length; col += lanes) {
      const Floats probability = load(weights + col) * splat(normalizer);
      store(probability * (load(slopes + col) - mean_slope) * scale, slopes + col);
      store(dropout(probability, col), weights + col);
    }
  }

  // product = square^T x rows
  void multiply_transposed(View square, View rows, View product) const {
    fill_straight<Format>(square_, square);
    fill_straight<Format>(by_query_, rows);
    for (int panel = 0; panel < square_.count(); ++panel) {
      multiply_small<Format>(square_.transposed(panel), by_query_,
                             result_.row_range(panel * panel_width, square_.width(panel)));
    }
    copy_rows(result_, {product});
  }

  Head head_;
  Panels by_token_;
  Panels keys_;
  Panels by_query_;
  Panels square_;
  View spare_;
  View weights_;
  View slopes_;
  View result_;
};

void attention_backward(const Attention& attention, View context_gradient, View qkv_gradient) {
  with_float_format(attention.precision, [&]<class Format>(Format) {
    parallel_for(
        head_count(attention), scratch_size<Backward<Format>>(longest_head(attention)),
        [&](int index, Worker& worker) {
          Carver carver(worker.scratch);
          Backward<Format>(carver, Head(attention, index)).run(attention.qkv, context_gradient, qkv_gradient);
        });
  });
}

}  // namespace

void add_attention_kernels(Kernels& table) {
  table.attention = attention;
  table.attention_backward = attention_backward;
}

}  // namespace clary::kernels::CLARY_ISA
