#include "compile/candidate.h"

#include <algorithm>

#include "compile/quantize.h"

namespace clary::compile {

using models::Module;

Candidate::Candidate(const models::ModelSource& source, models::Model& reference, Texts& calibration)
    : model_(source, reference.config, reference.tokenizer) {
  model_.config.compiled = true;
  model_.set_precision(std::nullopt);
  const auto statistics = calibrate(reference, calibration.inputs);
  const std::vector<Module>& modules = model_.network.modules();
  Progress progress("quantising", std::ssize(modules));
  for (size_t i = 0; i < modules.size(); ++i) {
    const Module& from = reference.network.modules()[i];
    const Module& to = modules[i];
    *to.weight = i == 0 ? convert(model_.kernels, *from.weight, nn::Type::bf16) : *from.weight;
    if (to.bias != nullptr) *to.bias = *from.bias;
    if (to.linear != nullptr) *to.linear = *from.linear;
    if (to.role != Module::Role::encoder_linear) continue;
    *to.linear = quantize(model_.kernels, *from.linear, statistics.at(from.linear));
    nn::Linear wide{convert(model_.kernels, *from.weight, nn::Type::bf16), *from.bias, model_.precision};
    layers_.push_back({&to, *to.linear, std::move(wide)});
    progress.update(static_cast<int64_t>(i));
  }
}

void Candidate::keep_wide(int count, const Texts& texts) {
  if (count > 0 && !std::exchange(ranked_, true)) rank_layers(texts);
  for (int rank = 0; rank < layer_count(); ++rank)
    *layers_[rank].module->linear = rank < count ? layers_[rank].wide : layers_[rank].narrow;
}

std::vector<std::string> Candidate::wide_layer_names() const {
  std::vector<std::string> names;
  for (const Module& module : model_.network.modules()) {
    if (module.role == Module::Role::encoder_linear && module.weight->type != nn::Type::i8)
      names.push_back(module.names[0]);
  }
  return names;
}

// The encoder's whole output tells more about a layer's error than a few logits do.
std::vector<float> Candidate::head_inputs(std::span<models::Encoded> inputs) {
  std::vector<float> values;
  if (model_.config.task == models::Task::feature_extraction) {
    model_.score_all(inputs);
    for (const models::Encoded& input : inputs) std::ranges::copy(input.logits, std::back_inserter(values));
    return values;
  }
  const nn::Linear* head =
      std::ranges::find(model_.network.modules(), Module::Role::head_linear, &Module::role)->linear;
  model_.observe_input = [&](const nn::Linear& layer, const nn::Tensor& x) {
    if (&layer == head) std::ranges::copy(x.floats(), std::back_inserter(values));
  };
  model_.score_all(inputs);
  model_.observe_input = nullptr;
  return values;
}

void Candidate::rank_layers(const Texts& texts) {
  constexpr int probe_tokens = 1500;
  std::vector<models::Encoded> probe;
  for (int tokens = 0; tokens < probe_tokens && probe.size() < texts.inputs.size();) {
    models::Encoded& input = probe.emplace_back(texts.inputs[probe.size()]);
    input.sequences.resize(1);
    tokens += input.length();
  }
  for (Layer& layer : layers_) {
    layer.wide.pack(model_.kernels);
    *layer.module->linear = layer.wide;
  }
  const std::vector<float> expected = head_inputs(probe);
  Progress progress("finding sensitive layers", layer_count());
  for (Layer& layer : layers_) {
    *layer.module->linear = layer.narrow;
    layer.sensitivity =
        squared_distance(head_inputs(probe), expected) / static_cast<double>(layer.narrow.weight.size());
    *layer.module->linear = layer.wide;
    progress.update(&layer - layers_.data() + 1);
  }
  std::ranges::stable_sort(layers_, std::greater(), &Layer::sensitivity);
}

}  // namespace clary::compile
