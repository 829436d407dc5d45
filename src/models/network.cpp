#include "models/network.h"

#include <fmt/core.h>

#include "models/table.h"

namespace clary::models {

using nn::Tensor;

Network::Network(const Config& config)
    : config_(config), layers_(config.layers), embedding_layers_(config.embedder.dense.size()) {
  const Family& family = *config.family;
  const ModuleScope top{modules_, config.norm_epsilon};
  const ModuleScope encoder = top.inside(family.weight_prefix);
  const ModuleScope embeddings = encoder.inside("embeddings.");
  if (config.table) {
    fields_.declare(encoder.inside("fields."), config);
  } else {
    embeddings.add_table("word_embeddings", config.vocabulary_size, config.hidden, words_);
  }
  embeddings.add_table("position_embeddings", config.positions, config.hidden, positions_);
  if (family.has_token_types)
    embeddings.add_table("token_type_embeddings", config.token_types, config.hidden, types_);
  embeddings.add_norm("LayerNorm", config.hidden, embedding_norm_);
  for (int index = 0; index < config.layers; ++index) {
    layers_[index].declare(encoder.inside(fmt::format("{}.{}.", family.names.layer, index)), family.names,
                           config.hidden, config.intermediate);
  }
  declare_head(top);
}

void Network::declare_head(const ModuleScope& scope) {
  constexpr Module::Role role = Module::Role::head_linear;
  const int hidden = config_.hidden;
  for (size_t i = 0; i < embedding_layers_.size(); ++i) {
    const Embedder::Dense& dense = config_.embedder.dense[i];
    scope.add_linear(role, {dense.folder + ".linear"}, dense.outputs, dense.inputs, embedding_layers_[i]);
    if (dense.has_bias) continue;
    embedding_layers_[i].bias = Tensor::zeros(1, dense.outputs);
    modules_.back().bias = nullptr;
  }
  if (config_.task == Task::feature_extraction) return;
  if (config_.task == Task::table_pretraining) {
    const std::vector<data::Field>& fields = config_.table->schema.fields;
    scope.add_linear(role, {"guesses.dense"}, hidden, hidden, dense_);
    field_projections_.resize(fields.size());
    for (size_t i = 0; i < fields.size(); ++i)
      scope.add_linear(role, {fmt::format("guesses.fields.{}", i)}, fields[i].classes(), hidden,
                       field_projections_[i]);
    return;
  }
  const SequenceHead& head = config_.family->sequence_head;
  const bool per_sequence = config_.has_sequence_head();
  if (per_sequence) scope.add_linear(role, {head.dense}, hidden, hidden, dense_);
  scope.add_linear(role, {per_sequence ? head.projection : "classifier"},
                   static_cast<int>(config_.labels.size()), hidden, projection_);
}

Tensor Network::embed(nn::Pass& pass, const Batch& batch) const {
  if (config_.table) {
    const Tensor rows = fields_(pass, batch, config_);
    return add_norm(pass, rows, gather_rows(pass, {{positions_, batch.positions}}), embedding_norm_);
  }
  const Tensor sum =
      gather_rows(pass, {{words_, batch.ids}, {positions_, batch.positions}, {types_, batch.types}});
  return add_norm(pass, sum, {}, embedding_norm_);
}

Tensor Network::operator()(nn::Pass& pass, const Batch& batch) const {
  Tensor x = dropout(pass, embed(pass, batch), config_.dropout);
  for (const EncoderLayer& layer : layers_) {
    const bool first_token_only = &layer == &layers_.back() && batch.first_token_only;
    x = layer(pass, std::move(x), config_,
              {batch.offsets, config_.heads, first_token_only, config_.attention_dropout});
  }
  const bool has_head = config_.task != Task::feature_extraction && config_.task != Task::table_pretraining;
  return has_head ? run_head(pass, std::move(x)) : x;
}

Tensor Network::prepare_guesses(nn::Pass& pass, const Tensor& rows) const {
  return linear(pass, rows, dense_, config_.activation);
}

Tensor Network::guess_field(nn::Pass& pass, const Tensor& prepared, size_t field) const {
  return linear(pass, prepared, field_projections_.at(field));
}

Tensor Network::project(nn::Pass& pass, Tensor pooled) const {
  for (size_t i = 0; i < embedding_layers_.size(); ++i)
    pooled = linear(pass, pooled, embedding_layers_[i], config_.embedder.dense[i].activation);
  return pooled;
}

Tensor Network::run_head(nn::Pass& pass, Tensor x) const {
  if (config_.task == Task::token_classification)
    return linear(pass, dropout(pass, x, config_.token_head_dropout), projection_);
  const SequenceHead& head = config_.family->sequence_head;
  if (head.drops_input) x = dropout(pass, x, config_.sequence_head_dropout);
  x = linear(pass, x, dense_, head.activation);
  return linear(pass, dropout(pass, x, config_.sequence_head_dropout), projection_);
}

}  // namespace clary::models
