#include "models/encoder_layer.h"

namespace clary::models {

using nn::Tensor;

void EncoderLayer::declare(const ModuleScope& scope, const LayerNames& names, int hidden, int intermediate) {
  constexpr Module::Role role = Module::Role::encoder_linear;
  scope.add_linear(role, {names.query, names.key, names.value}, 3 * hidden, hidden, qkv_);
  scope.add_linear(role, {names.attention_output}, hidden, hidden, attention_output_);
  scope.add_norm(names.attention_norm, hidden, attention_norm_);
  scope.add_linear(role, {names.up}, intermediate, hidden, up_);
  scope.add_linear(role, {names.down}, hidden, intermediate, down_);
  scope.add_norm(names.output_norm, hidden, output_norm_);
}

// Each result replaces the one before it, so inference frees memory as early as it can.
Tensor EncoderLayer::operator()(nn::Pass& pass, Tensor x, const Config& config,
                                const nn::AttentionOptions& attending) const {
  Tensor branch = linear(pass, x, qkv_);
  branch = attention(pass, branch, attending);
  branch = linear(pass, branch, attention_output_);
  if (attending.first_token_only) x = gather_rows(pass, {{x, attending.offsets.first(branch.rows)}});
  x = add_norm(pass, branch, x, attention_norm_, config.family->drops_attention_output ? config.dropout : 0);
  branch = linear(pass, x, up_, config.activation);
  branch = linear(pass, branch, down_);
  return add_norm(pass, branch, x, output_norm_, config.dropout);
}

}  // namespace clary::models
