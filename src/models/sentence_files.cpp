#include "models/sentence_files.h"

#include <algorithm>
#include <array>

#include "models/settings.h"

namespace clary::models {
namespace {

constexpr size_t max_modules = 16;

struct SentenceModule {
  // The class's bare name, since the package has moved its classes; the full one for another package's.
  std::string type;
  std::string folder;

  std::string settings_name() const { return folder + "/config.json"; }
};

std::string last_part(const std::string& dotted) { return dotted.substr(dotted.rfind('.') + 1); }

std::string text_setting(const json::object& settings, std::string_view key) {
  return json_member<std::string>(settings, key).value_or("");
}

std::vector<SentenceModule> modules_in(const json::object& files) {
  const auto& list = member_or_empty<json::array>(files, module_list_name);
  if (list.size() > max_modules)
    throw InputError("{} lists more than {} modules", module_list_name, max_modules);
  std::vector<SentenceModule> modules;
  for (const json::value& entry : list) {
    if (!entry.is_object()) throw InputError("{} must be a list of objects", module_list_name);
    const std::string type = text_setting(entry.get_object(), "type");
    const std::string folder = text_setting(entry.get_object(), "path");
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; };
    if (!std::ranges::all_of(folder, is_plain))
      throw InputError("{} names \"{}\", which is not a folder beside it", module_list_name, folder);
    modules.push_back({type.starts_with("sentence_transformers.") ? last_part(type) : type, folder});
  }
  return modules;
}

json::object module_list(const fs::path& folder) {
  const fs::path file = folder / module_list_name;
  return {{module_list_name, parse_json(read_file(file), file.string())}};
}

const json::object& settings_of(const json::object& files, const SentenceModule& module) {
  if (!files.contains(module.settings_name()))
    throw InputError("{} is missing. Download or save the whole model again.", module.settings_name());
  return member_or_empty<json::object>(files, module.settings_name());
}

std::vector<Pooling> pooling_modes(const json::object& settings) {
  std::vector<Pooling> modes;
  if (const json::value* named = settings.if_contains("pooling_mode");
      named != nullptr && !named->is_null()) {
    for (const json::value& name : named->is_array() ? named->get_array() : json::array(1, *named)) {
      const auto found = poolings_by_name().find(name.is_string() ? name.get_string().c_str() : "");
      if (found == poolings_by_name().end())
        throw UnsupportedModel("the pooling mode {} is not supported", to_json(name));
      modes.push_back(found->second);
    }
    if (modes.empty() || modes.size() > poolings_by_name().size())
      throw InputError("\"pooling_mode\" lists {} modes", modes.size());
    return modes;
  }
  // The older spelling, in the order of the enumerators, which is that of the result.
  constexpr std::array flags{"cls_token",           "max_tokens", "mean_tokens", "mean_sqrt_len_tokens",
                             "weightedmean_tokens", "lasttoken"};
  for (size_t i = 0; i < flags.size(); ++i) {
    if (json_member<bool>(settings, fmt::format("pooling_mode_{}", flags[i])).value_or(false))
      modes.push_back(static_cast<Pooling>(i));
  }
  return modes.empty() ? Embedder().pooling : modes;
}

Embedder::Dense read_dense(const json::object& settings, const std::string& folder, int inputs) {
  using enum kernels::Activation;
  static const std::map<std::string, kernels::Activation> activations{
      {"Identity", none}, {"Tanh", tanh}, {"ReLU", relu}, {"GELU", gelu}};
  const std::string activation =
      json_member<std::string>(settings, "activation_function").value_or("torch.nn.Tanh");
  if (!activation.starts_with("torch.") || !activations.contains(last_part(activation)))
    throw UnsupportedModel("the activation {} of {} is not supported", activation, folder);
  const auto is_redirected = [&](std::string_view key) {
    return json_member<std::string>(settings, key).value_or("sentence_embedding") != "sentence_embedding";
  };
  if (json_member<bool>(settings, "use_residual").value_or(false) || is_redirected("module_input_name") ||
      is_redirected("module_output_name")) {
    throw UnsupportedModel("{} is not a plain dense layer on the sentence's vector", folder);
  }
  return {.folder = folder,
          .inputs = size_setting(settings, "in_features", inputs, inputs),
          .outputs = size_setting(settings, "out_features", 1, max_width),
          .has_bias = json_member<bool>(settings, "bias").value_or(true),
          .activation = activations.at(last_part(activation))};
}

void read_prompts(const json::object& settings, Embedder& embedder) {
  const auto& prompts = member_or_empty<json::object>(settings, "prompts");
  for (const auto& prompt : prompts)
    embedder.prompts.emplace(prompt.key(), text_setting(prompts, prompt.key()));
  const std::optional<std::string> usual = json_member<std::string>(settings, "default_prompt_name");
  if (!usual) return;
  if (!embedder.prompts.contains(*usual))
    throw InputError("the default prompt \"{}\" is not defined", *usual);
  embedder.default_prompt = embedder.prompts.at(*usual);
}

[[noreturn]] void refuse_module(const SentenceModule& module, size_t index) {
  throw UnsupportedModel(
      "the sentence-transformers module {} is not supported as module {}. The engine runs a Transformer, "
      "then "
      "Pooling, Dense and Normalize.",
      module.type, index);
}

}  // namespace

std::vector<std::string> sentence_file_names(const fs::path& folder) {
  std::vector<std::string> names{model_settings_name, encoder_settings_name};
  for (const SentenceModule& module : modules_in(module_list(folder))) {
    if (module.folder.empty()) continue;
    if (module.type == "Pooling" || module.type == "Dense") names.push_back(module.settings_name());
    if (module.type == "Dense") names.push_back(module.folder + "/model.safetensors");
  }
  return names;
}

json::object read_sentence_files(const fs::path& folder) {
  if (!fs::exists(folder / module_list_name)) return {};
  json::object files = module_list(folder);
  for (const std::string& name : sentence_file_names(folder)) {
    if (name.ends_with(".json") && fs::exists(folder / name)) files[name] = read_json_object(folder / name);
  }
  return files;
}

bool is_cross_encoder(const json::object& files) {
  return text_setting(member_or_empty<json::object>(files, model_settings_name), "model_type") ==
         "CrossEncoder";
}

Embedder read_embedder(const json::object& files, int hidden) {
  const auto& settings = member_or_empty<json::object>(files, model_settings_name);
  if (const std::string type = text_setting(settings, "model_type");
      !type.empty() && type != "SentenceTransformer")
    throw UnsupportedModel("the sentence-transformers model type {} is not supported", type);
  const std::vector<SentenceModule> modules = modules_in(files);
  if (modules.size() < 2) throw UnsupportedModel("{} lists no Pooling module", module_list_name);
  if (modules[0].type != "Transformer" || !modules[0].folder.empty()) refuse_module(modules[0], 0);
  if (modules[1].type != "Pooling") refuse_module(modules[1], 1);

  const json::object& pooling = settings_of(files, modules[1]);
  Embedder embedder{.pooling = pooling_modes(pooling),
                    .pools_prompt = json_member<bool>(pooling, "include_prompt").value_or(true)};
  for (size_t i = 2; i < modules.size(); ++i) {
    const SentenceModule& module = modules[i];
    if (module.type == "Normalize") {
      embedder.normalizes = true;
    } else if (module.type == "Dense" && !embedder.normalizes) {
      embedder.dense.push_back(read_dense(settings_of(files, module), module.folder, embedder.width(hidden)));
    } else {
      refuse_module(module, i);
    }
  }
  if (json_member<int64_t>(settings, "truncate_dim"))
    embedder.kept_dimensions = size_setting(settings, "truncate_dim", 1, max_width);
  embedder.lowers_case =
      json_member<bool>(member_or_empty<json::object>(files, encoder_settings_name), "do_lower_case")
          .value_or(false);
  read_prompts(settings, embedder);
  return embedder;
}

std::string read_ranking_activation(const json::object& files, const json::object& model_config) {
  std::string name;
  if (is_cross_encoder(files)) {
    const auto& settings = member_or_empty<json::object>(files, model_settings_name);
    if (modules_in(files).size() > 1 || !text_setting(settings, "default_prompt_name").empty())
      throw UnsupportedModel("a cross-encoder with a prompt or with further modules is not supported");
    name = text_setting(settings, "activation_fn");
  }
  if (name.empty())
    name =
        text_setting(member_or_empty<json::object>(model_config, "sentence_transformers"), "activation_fn");
  return name.empty() ? text_setting(model_config, "sbert_ce_default_activation_function") : name;
}

std::optional<double> read_max_length(const json::object& files, const fs::path& folder) {
  const auto& settings = member_or_empty<json::object>(files, encoder_settings_name);
  if (const auto length = json_member<double>(settings, "max_seq_length")) return length;
  const fs::path tokenizer = folder / "tokenizer_config.json";
  // A tokenizer with no limit says 1e30.
  return fs::exists(tokenizer) ? json_member<double>(read_json_object(tokenizer), "model_max_length")
                               : std::nullopt;
}

}  // namespace clary::models
