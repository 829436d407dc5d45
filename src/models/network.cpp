#include "models/network.h"

#include <fmt/core.h>

#include <algorithm>

namespace clary::models {

using nn::Tensor;

Batch::Batch(std::span<const Sequence* const> sequences, const Config& config)
    : first_token_only(config.has_sequence_head() ||
                       std::ranges::all_of(sequences, &Sequence::pools_first_token_only)) {
  for (const Sequence* sequence : sequences) {
    ids.insert(ids.end(), sequence->ids.begin(), sequence->ids.end());
    for (int i = 0; i < sequence->length(); ++i) {
      positions.push_back(config.first_position + i);
      types.push_back(config.token_types > 1 && i >= sequence->second_segment ? 1 : 0);
    }
    offsets.push_back(static_cast<int>(ids.size()));
  }
}

Network::Network(const Config& config)
    : config_(config), layers_(config.layers), embedding_layers_(config.embedder.dense.size()) {
  using enum Module::Role;
  const Family& family = *config.family;
  const int hidden = config.hidden;
  std::string scope = fmt::format("{}embeddings.", family.weight_prefix);
  const auto add_table = [&](std::string_view name, int rows, Tensor& weight) {
    modules_.push_back({table, {scope + std::string(name)}, rows, hidden, &weight});
  };
  const auto add_norm = [&](std::string_view name, nn::LayerNorm& layer) {
    layer.epsilon = config.norm_epsilon;
    modules_.push_back({norm, {scope + std::string(name)}, 1, hidden, &layer.gain, &layer.bias});
  };
  const auto add_linear = [&](Module::Role role, std::initializer_list<std::string_view> names, int rows,
                              int cols, nn::Linear& layer) {
    Module& module = modules_.emplace_back(Module{role, {}, rows, cols, &layer.weight, &layer.bias, &layer});
    for (const std::string_view name : names) module.names.push_back(scope + std::string(name));
  };

  add_table("word_embeddings", config.vocabulary_size, words_);
  add_table("position_embeddings", config.positions, positions_);
  if (family.has_token_types) add_table("token_type_embeddings", config.token_types, types_);
  add_norm("LayerNorm", embedding_norm_);
  const LayerNames& names = family.names;
  for (int index = 0; index < config.layers; ++index) {
    Layer& layer = layers_[index];
    scope = fmt::format("{}{}.{}.", family.weight_prefix, names.layer, index);
    add_linear(encoder_linear, {names.query, names.key, names.value}, 3 * hidden, hidden, layer.qkv);
    add_linear(encoder_linear, {names.attention_output}, hidden, hidden, layer.attention_output);
    add_norm(names.attention_norm, layer.attention_norm);
    add_linear(encoder_linear, {names.up}, config.intermediate, hidden, layer.up);
    add_linear(encoder_linear, {names.down}, hidden, config.intermediate, layer.down);
    add_norm(names.output_norm, layer.output_norm);
  }
  scope.clear();
  for (size_t i = 0; i < embedding_layers_.size(); ++i) {
    const Embedder::Dense& dense = config.embedder.dense[i];
    add_linear(head_linear, {dense.folder + ".linear"}, dense.outputs, dense.inputs, embedding_layers_[i]);
    if (dense.has_bias) continue;
    embedding_layers_[i].bias = Tensor::zeros(1, dense.outputs);
    modules_.back().bias = nullptr;
  }
  if (config.task == Task::feature_extraction) return;
  const bool per_sequence = config.has_sequence_head();
  if (per_sequence) add_linear(head_linear, {family.sequence_head.dense}, hidden, hidden, dense_);
  add_linear(head_linear, {per_sequence ? family.sequence_head.projection : "classifier"},
             static_cast<int>(config.labels.size()), hidden, projection_);
}

Tensor Network::operator()(nn::Pass& pass, const Batch& batch) const {
  Tensor x = gather_rows(pass, {{words_, batch.ids}, {positions_, batch.positions}, {types_, batch.types}});
  x = dropout(pass, add_norm(pass, x, {}, embedding_norm_), config_.dropout);
  for (const Layer& layer : layers_) {
    const bool first_token_only = &layer == &layers_.back() && batch.first_token_only;
    x = run_layer(pass, std::move(x), layer, batch, first_token_only);
  }
  return config_.task == Task::feature_extraction ? x : run_head(pass, std::move(x));
}

Tensor Network::project(nn::Pass& pass, Tensor pooled) const {
  for (size_t i = 0; i < embedding_layers_.size(); ++i)
    pooled = linear(pass, pooled, embedding_layers_[i], config_.embedder.dense[i].activation);
  return pooled;
}

// Each result replaces the one before it, so inference frees memory as early as it can.
Tensor Network::run_layer(nn::Pass& pass, Tensor x, const Layer& layer, const Batch& batch,
                          bool first_token_only) const {
  Tensor branch = linear(pass, x, layer.qkv);
  branch =
      attention(pass, branch, {batch.offsets, config_.heads, first_token_only, config_.attention_dropout});
  branch = linear(pass, branch, layer.attention_output);
  if (first_token_only) x = gather_rows(pass, {{x, std::span(batch.offsets).first(branch.rows)}});
  x = add_norm(pass, branch, x, layer.attention_norm,
               config_.family->drops_attention_output ? config_.dropout : 0);
  branch = linear(pass, x, layer.up, config_.activation);
  branch = linear(pass, branch, layer.down);
  return add_norm(pass, branch, x, layer.output_norm, config_.dropout);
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
