#include "models/family.h"

#include <array>

namespace clary::models {
namespace {

using kernels::Activation;

constexpr Family bert{
    .model_type = "bert",
    .class_prefix = "Bert",
    .weight_prefix = "bert.",
    .keys = {"hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "hidden_act",
             "hidden_dropout_prob", "attention_probs_dropout_prob", "classifier_dropout",
             "classifier_dropout"},
    .names = {"encoder.layer", "attention.self.query", "attention.self.key", "attention.self.value",
              "attention.output.dense", "attention.output.LayerNorm", "intermediate.dense", "output.dense",
              "output.LayerNorm"},
    .sequence_head = {"bert.pooler.dense", Activation::tanh, false, "classifier"},
    .has_token_types = true,
    .offsets_positions = false,
    .drops_attention_output = true,
};

constexpr Family roberta_like(std::string_view model_type, std::string_view class_prefix) {
  Family family = bert;
  family.model_type = model_type;
  family.class_prefix = class_prefix;
  family.weight_prefix = "roberta.";
  family.sequence_head = {"classifier.dense", Activation::tanh, true, "classifier.out_proj"};
  family.offsets_positions = true;
  return family;
}

constexpr Family distilbert{
    .model_type = "distilbert",
    .class_prefix = "DistilBert",
    .weight_prefix = "distilbert.",
    .keys = {"dim", "n_layers", "n_heads", "hidden_dim", "activation", "dropout", "attention_dropout",
             "seq_classif_dropout", "dropout"},
    .names = {"transformer.layer", "attention.q_lin", "attention.k_lin", "attention.v_lin",
              "attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"},
    .sequence_head = {"pre_classifier", Activation::relu, false, "classifier"},
    .has_token_types = false,
    .offsets_positions = false,
    .drops_attention_output = false,
};

constexpr Family tabbert{
    .model_type = "tabbert",
    .class_prefix = "TabBert",
    .weight_prefix = "tabbert.",
    .keys = bert.keys,
    .names = bert.names,
    .sequence_head = {"classifier.dense", Activation::gelu, false, "classifier.out_proj"},
    .has_token_types = false,
    .offsets_positions = false,
    .drops_attention_output = true,
};

constexpr std::array all{bert, roberta_like("roberta", "Roberta"), roberta_like("xlm-roberta", "XLMRoberta"),
                         distilbert, tabbert};

}  // namespace

std::span<const Family> families() { return all; }

}  // namespace clary::models
