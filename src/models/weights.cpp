#include "models/weights.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <climits>
#include <set>

#include "models/unsupported.h"

namespace clary::models {
namespace {

// Calls visit(names, suffix, tensor, rows, cols, is_vector) for each of a module's tensors.
template <class Visit>
void for_each_tensor(const Module& module, const Visit& visit) {
  const bool is_norm = module.role == Module::Role::norm;
  const std::span<const std::string> names = module.names;
  visit(names, "weight", *module.weight, module.rows, module.cols, is_norm);
  if (module.bias != nullptr)
    visit(names, "bias", *module.bias, 1, is_norm ? module.cols : module.rows, true);
  if (module.weight->type != nn::Type::i8) return;
  if (module.role != Module::Role::encoder_linear) throw InputError("{}.weight cannot be int8", names[0]);
  visit(names, "output_scales", module.linear->output_scales, 1, module.rows, true);
  visit(names.first(1), "input_scales", module.linear->input_scales, 1, module.cols, true);
  visit(names.first(1), "input_offsets", module.linear->input_offsets, 1, module.cols, true);
}

Shape part_shape(int rows, int cols, bool is_vector, int parts) {
  return is_vector ? Shape{cols / parts} : Shape{rows / parts, cols};
}

nn::View part_of(const nn::View& stacked, bool is_vector, int part, int parts) {
  return is_vector ? stacked.col_range(part * (stacked.cols / parts), stacked.cols / parts)
                   : stacked.row_range(part * (stacked.rows / parts), stacked.rows / parts);
}

std::vector<fs::path> weight_files(const fs::path& folder, const Config& config) {
  const fs::path single = folder / weights_file_name(config);
  const fs::path index_file = folder / "model.safetensors.index.json";
  if (fs::exists(single)) return {single};
  if (fs::exists(index_file)) {
    const json::object index = read_json_object(index_file);
    const json::value* map = index.if_contains("weight_map");
    if (map == nullptr || !map->is_object())
      throw InputError("{} has no \"weight_map\"", index_file.string());
    std::set<fs::path> shards;
    for (const auto& entry : map->get_object()) {
      shards.insert(
          folder /
          fs::path(json_member<std::string>(map->get_object(), entry.key()).value_or("")).filename());
    }
    return {shards.begin(), shards.end()};
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path name = entry.path().filename();
    if (name.string().starts_with("pytorch_model") || name.extension() == ".pt" ||
        name.extension() == ".pth") {
      throw UnsupportedModel(
          "{} holds its weights only as a pickle ({}), which can run code when it is opened, so Clary does "
          "not read it. "
          "If you trust it, load it with transformers and call save_pretrained(), which writes "
          "model.safetensors.",
          folder.string(), name.string());
    }
  }
  throw InputError("{} has no {}; save the model with save_pretrained()", folder.string(),
                   weights_file_name(config));
}

}  // namespace

std::string_view weights_file_name(const Config& config) {
  return config.compiled ? "compiled.safetensors" : "model.safetensors";
}

StoredWeights::StoredWeights(const fs::path& folder, const Config& config)
    : folder_(folder), config_(config), reader_(weight_files(folder, config)) {
  const Family& family = *config.family;
  if (find(fmt::format("{}{}.{}.{}.weight", family.weight_prefix, family.names.layer, config.layers,
                       family.names.query))) {
    throw InputError("{}: the weights have more than the {} layers that config.json describes",
                     folder.string(), config.layers);
  }
}

const std::string* StoredWeights::find(const std::string& name) const {
  std::vector<std::string> spellings{name};
  if (name.ends_with("LayerNorm.weight")) spellings.push_back(name.substr(0, name.rfind('.')) + ".gamma");
  if (name.ends_with("LayerNorm.bias")) spellings.push_back(name.substr(0, name.rfind('.')) + ".beta");
  const std::string_view prefix = config_.family->weight_prefix;
  for (const std::string& spelling : spellings) {
    auto entry = reader_.entries().find(spelling);
    // A bare encoder is saved without the prefix.
    if (entry == reader_.entries().end() && spelling.starts_with(prefix))
      entry = reader_.entries().find(spelling.substr(prefix.size()));
    if (entry != reader_.entries().end()) return &entry->first;
  }
  return nullptr;
}

bool StoredWeights::has(const Module& module) const { return find(module.names[0] + ".weight") != nullptr; }

nn::Tensor StoredWeights::read(std::span<const std::string> modules, std::string_view suffix, int rows,
                               int cols, bool is_vector) const {
  const int parts = static_cast<int>(modules.size());
  const Shape expected = part_shape(rows, cols, is_vector, parts);
  nn::Tensor stacked;
  for (int part = 0; part < parts; ++part) {
    const std::string wanted = fmt::format("{}.{}", modules[part], suffix);
    const std::string* name = find(wanted);
    if (name == nullptr) {
      throw InputError("{}: the weight {} is missing. Download or save the whole model again.",
                       folder_.string(), wanted);
    }
    if (const Shape& shape = reader_.entries().at(*name).shape; shape != expected) {
      throw InputError(
          "{}: {} has the shape {}, but config.json implies {}. Use the config.json that was saved with "
          "these weights.",
          folder_.string(), *name, shape, expected);
    }
    if (int64_t{rows} * cols > INT_MAX / 2)
      throw InputError("{}: {} has more than 2^30 elements", folder_.string(), *name);
    if (!stacked)
      stacked = nn::Tensor::uninitialized(
          rows, cols, config_.compiled && !is_vector ? reader_.type_of(*name) : nn::Type::f32);
    reader_.read(*name, part_of(stacked, is_vector, part, parts));
  }
  return stacked;
}

void StoredWeights::load(const Module& module) const {
  for (const Embedder::Dense& dense : config_.embedder.dense) {
    if (config_.compiled || module.names[0] != dense.folder + ".linear") continue;
    Module in_own_folder = module;
    in_own_folder.names = {"linear"};
    return StoredWeights(folder_ / dense.folder, config_).load(in_own_folder);
  }
  for_each_tensor(module, [&](auto names, std::string_view suffix, nn::Tensor& tensor, int rows, int cols,
                              bool is_vector) { tensor = read(names, suffix, rows, cols, is_vector); });
}

void write_weights(const Network& network, const fs::path& file) {
  std::vector<NamedTensor> tensors;
  for (const Module& module : network.modules()) {
    for_each_tensor(module, [&](auto names, std::string_view suffix, const nn::Tensor& tensor, int rows,
                                int cols, bool is_vector) {
      const int parts = static_cast<int>(names.size());
      for (int part = 0; part < parts; ++part) {
        tensors.push_back({fmt::format("{}.{}", names[part], suffix),
                           part_shape(rows, cols, is_vector, parts),
                           part_of(tensor, is_vector, part, parts)});
      }
    });
  }
  write_safetensors(file, std::move(tensors), {{"format", "pt"}});
}

}  // namespace clary::models
