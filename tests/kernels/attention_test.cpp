#include <numeric>

#include "kernels/matrix.h"

namespace clary::kernels {
namespace {

struct Case {
  Case() {
    for (int count = any_between(1, 3); count > 0; --count)
      offsets.push_back(offsets.back() + any_between(1, any_between(0, 9) == 0 ? 160 : 20));
  }

  int hidden() const { return heads * head_size; }
  int queries() const { return first_token_only ? static_cast<int>(offsets.size()) - 1 : offsets.back(); }
  Type type() const { return precision == Precision::fp32 ? Type::f32 : Type::bf16; }
  Attention on(View qkv) const { return {qkv, offsets, heads, first_token_only, precision}; }

  int heads = any_between(1, 2);
  int head_size = *rc::gen::element(1, 7, 16, 26, 32, 64, 70);
  bool first_token_only = any_between(0, 2) == 0;
  Precision precision = any_float_precision();
  std::vector<int> offsets{0};
};

// Both directions, a query at a time, in double.
class Reference {
 public:
  Reference(const Case& shape, const Matrix& qkv, const Matrix& upstream)
      : context(upstream.rows, upstream.cols),
        gradient(qkv.rows, qkv.cols),
        shape_(shape),
        qkv_(qkv),
        upstream_(upstream) {
    for (int sequence = 0; sequence + 1 < static_cast<int>(shape.offsets.size()); ++sequence) {
      const int first = shape.offsets[sequence];
      const int end = shape.offsets[sequence + 1];
      for (int query = first; query < (shape.first_token_only ? first + 1 : end); ++query) {
        for (int head = 0; head < shape.heads; ++head)
          attend(first, end, query, shape.first_token_only ? sequence : query, head * shape.head_size);
      }
    }
  }

  Matrix context;
  Matrix gradient;

 private:
  void attend(int first, int end, int query, int result, int col) {
    const int keys = shape_.hidden();
    const int values = 2 * keys;
    const double scale = 1 / std::sqrt(shape_.head_size);
    std::vector<double> weights(end - first);
    std::vector<double> slopes(end - first);
    for (int t = first; t < end; ++t) {
      for (int c = col; c < col + shape_.head_size; ++c) {
        weights[t - first] += qkv_(query, c) * qkv_(t, keys + c) * scale;
        slopes[t - first] += upstream_(result, c) * qkv_(t, values + c);
      }
    }
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight);
    const double mean_slope = std::inner_product(weights.begin(), weights.end(), slopes.begin(), 0.0) / total;
    for (int t = first; t < end; ++t) {
      const double weight = weights[t - first] / total;
      const double slope = weight * (slopes[t - first] - mean_slope) * scale;
      for (int c = col; c < col + shape_.head_size; ++c) {
        context.row(result)[c] += weight * qkv_(t, values + c);
        gradient.row(query)[c] += slope * qkv_(t, keys + c);
        gradient.row(t)[keys + c] += slope * qkv_(query, c);
        gradient.row(t)[values + c] += weight * upstream_(result, c);
      }
    }
  }

  const Case& shape_;
  const Matrix& qkv_;
  const Matrix& upstream_;
};

TEST_P(KernelTest, AttentionAndItsGradientMatchTheirDefinitions) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Case shape;
    const Matrix qkv = Matrix::random(random, shape.offsets.back(), 3 * shape.hidden(), shape.type());
    const Matrix upstream = Matrix::random(random, shape.queries(), shape.hidden(), shape.type());
    const Matrix context = upstream.copy();
    const Matrix gradient = qkv.copy();
    kernels.attention(shape.on(qkv), context);
    kernels.attention_backward(shape.on(qkv), upstream, gradient);
    const Reference expected(shape, qkv, upstream);
    // The weights are rounded once, and the result again.
    RC_ASSERT(worst_error(context, expected.context) < 2 * tolerance_of(shape.type()));
    RC_ASSERT(worst_error(gradient, expected.gradient) < 2 * tolerance_of(shape.type()));
  });
}

TEST_P(KernelTest, ASequenceAttendsTheSameAloneAsInABatch) {
  check([](const Kernels& kernels) {
    Random random = any_random();
    const Case batch;
    const int first = batch.offsets[batch.offsets.size() - 2];
    Case last = batch;
    last.offsets = {0, batch.offsets.back() - first};
    const Matrix qkv = Matrix::random(random, batch.offsets.back(), 3 * batch.hidden(), batch.type());
    const Matrix together(batch.queries(), batch.hidden());
    const Matrix alone(last.queries(), last.hidden());
    kernels.attention(batch.on(qkv), together);
    kernels.attention(last.on(qkv.row_range(first, last.offsets[1])), alone);
    RC_ASSERT(worst_error(alone, [&](int r, int c) { return together(together.rows - alone.rows + r, c); }) ==
              0);
  });
}

}  // namespace
}  // namespace clary::kernels
