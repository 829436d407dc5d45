#pragma once

#include "models/config.h"

// What sentence-transformers saves beside a transformers model.
namespace clary::models {

inline constexpr const char* module_list_name = "modules.json";
inline constexpr const char* model_settings_name = "config_sentence_transformers.json";
inline constexpr const char* encoder_settings_name = "sentence_bert_config.json";

// What the folder's modules.json calls for, each by its path in the folder. Some may not exist.
std::vector<std::string> sentence_file_names(const fs::path& folder);

// Those that are JSON, and modules.json itself, by path. Empty if there is no modules.json.
json::object read_sentence_files(const fs::path& folder);

bool is_cross_encoder(const json::object& files);

// An UnsupportedModel if the files describe anything but a Transformer, Pooling, any number of Dense
// modules and an optional Normalize.
Embedder read_embedder(const json::object& files, int hidden);

// The name of the PyTorch class that CrossEncoder applies to the logit; empty if none is set.
std::string read_ranking_activation(const json::object& files, const json::object& model_config);

// The most tokens that sentence-transformers gives the model, if the folder sets a limit.
std::optional<double> read_max_length(const json::object& files, const fs::path& folder);

}  // namespace clary::models
