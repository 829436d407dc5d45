#include "models/field_encoder.h"

#include "models/table.h"

namespace clary::models {

using nn::Tensor;

void FieldEncoder::declare(const ModuleScope& scope, const Config& config) {
  const int fields = static_cast<int>(config.table->schema.fields.size());
  const int width = config.table->field_size;
  scope.add_table("token_embeddings", config.vocabulary_size, width, tokens_);
  scope.add_linear(Module::Role::input_linear, {"values"}, fields * width, fields, values_);
  scope.add_norm("LayerNorm", width, norm_);
  layer_.declare(scope.inside("layer."), config.family->names, width, width);
  scope.add_linear(Module::Role::encoder_linear, {"row"}, config.hidden, fields * width, row_);
}

Tensor FieldEncoder::operator()(nn::Pass& pass, const Batch& batch, const Config& config) const {
  const Tensor values{
      {const_cast<float*>(batch.values.data()), nn::Type::f32, batch.offsets.back(), values_.weight.cols}};
  Tensor cells = reshape(pass, linear(pass, values, values_), tokens_.cols);
  cells = add_norm(pass, cells, gather_rows(pass, {{tokens_, batch.ids}}), norm_);
  cells = layer_(pass, std::move(cells), config,
                 {batch.cell_offsets, config.table->field_heads, false, config.attention_dropout});
  return linear(pass, reshape(pass, cells, row_.weight.cols), row_);
}

}  // namespace clary::models
