#pragma once

#include <string>
#include <vector>

#include "nn/ops.h"

namespace clary::models {

// The one list of a network's weights, which drives loading, saving, training and compiling.
struct Module {
  // Only an encoder's linear layers run below fp32.
  enum class Role { table, norm, input_linear, encoder_linear, head_linear };

  Role role;
  // Its names in a checkpoint, without ".weight". Several are stacked into one matrix.
  std::vector<std::string> names;
  // The weight's shape; a norm has one row.
  int rows;
  int cols;
  nn::Tensor* weight;
  // Null for a table, and for a layer whose bias is not stored.
  nn::Tensor* bias = nullptr;
  nn::Linear* linear = nullptr;
};

// Adds modules to a list, with names that start with `scope`.
struct ModuleScope {
  void add_table(std::string_view name, int rows, int cols, nn::Tensor& weight) const {
    modules.push_back({Module::Role::table, {scope + std::string(name)}, rows, cols, &weight});
  }

  void add_norm(std::string_view name, int cols, nn::LayerNorm& layer) const {
    layer.epsilon = norm_epsilon;
    modules.push_back({Module::Role::norm, {scope + std::string(name)}, 1, cols, &layer.gain, &layer.bias});
  }

  void add_linear(Module::Role role, std::initializer_list<std::string_view> names, int rows, int cols,
                  nn::Linear& layer) const {
    Module& module = modules.emplace_back(Module{role, {}, rows, cols, &layer.weight, &layer.bias, &layer});
    for (const std::string_view name : names) module.names.push_back(scope + std::string(name));
  }

  ModuleScope inside(std::string_view name) const {
    return {modules, norm_epsilon, scope + std::string(name)};
  }

  std::vector<Module>& modules;
  float norm_epsilon;
  std::string scope;
};

}  // namespace clary::models
