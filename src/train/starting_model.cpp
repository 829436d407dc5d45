#include "train/starting_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/values.h"
#include "models/weights.h"

namespace clary::train {
namespace {

using models::Module;
using nn::Tensor;

// Uniform, by default with the standard deviation that transformers uses.
void randomize(const Module& module, Random& random, float deviation = 0.02F) {
  const bool is_norm = module.role == Module::Role::norm;
  const float bound = deviation * std::numbers::sqrt3_v<float>;
  *module.weight = Tensor::uninitialized(module.rows, module.cols);
  for (float& value : module.weight->floats()) value = is_norm ? 1 : bound * random.symmetric();
  if (module.bias != nullptr) *module.bias = Tensor::zeros(1, is_norm ? module.cols : module.rows);
}

void copy_rows_by_label(const models::StoredWeights& stored, const std::vector<data::Label>& old_labels,
                        const Module& projection, const std::vector<data::Label>& labels) {
  nn::Linear old;
  stored.load({projection.role, projection.names, static_cast<int>(old_labels.size()), projection.cols,
               &old.weight, &old.bias, &old});
  std::map<std::string, int> old_rows;
  for (const data::Label& label : old_labels)
    old_rows.emplace(data::comparable(label.name), &label - old_labels.data());
  for (int row = 0; row < projection.rows; ++row) {
    const auto found = old_rows.find(data::comparable(labels[row].name));
    if (found == old_rows.end()) continue;
    std::copy_n(old.weight.row(found->second), projection.cols, projection.weight->row(row));
    projection.bias->floats()[row] = old.bias.floats()[found->second];
  }
}

}  // namespace

std::unique_ptr<models::Model> starting_model(const models::ModelSource& source, const models::Config& stored,
                                              models::Task task, std::vector<data::Label> labels,
                                              uint64_t seed) {
  models::Config config = stored;
  config.task = task;
  config.labels = std::move(labels);
  config.sentence_files.clear();
  config.independent_labels = config.regression = false;
  auto model = std::make_unique<models::Model>(source, std::move(config));
  const models::StoredWeights weights(source.folder(), stored);
  const bool same_task = stored.task == task;
  Random random(seed);
  const std::vector<Module>& modules = model->network.modules();
  for (const Module& module : std::span(modules).first(modules.size() - 1)) {
    const bool is_new = module.role == Module::Role::head_linear && !same_task && !weights.has(module);
    is_new ? randomize(module, random) : weights.load(module);
  }
  randomize(modules.back(), random);
  if (same_task) copy_rows_by_label(weights, stored.labels, modules.back(), model->config.labels);
  return model;
}

std::unique_ptr<models::Model> starting_table_model(const models::ModelSource* source, models::Config config,
                                                    uint64_t seed) {
  auto model = std::make_unique<models::Model>(std::move(config));
  std::optional<models::Config> stored;
  std::optional<models::StoredWeights> weights;
  if (source != nullptr) weights.emplace(source->folder(), stored.emplace(read_config(*source)));
  const bool keeps_head =
      stored && stored->task == model->config.task &&
      std::ranges::equal(stored->labels, model->config.labels, {}, &data::Label::name, &data::Label::name);
  Random random(seed);
  for (const Module& module : model->network.modules()) {
    if (weights && (keeps_head || module.role != Module::Role::head_linear)) {
      weights->load(module);
    } else {
      // Tokens start small beside the values, so that the model begins smooth in its numbers. Positions
      // start as large as a row's vector, or attention takes very long to tell one row from another.
      const float of_table = &module == model->network.modules().data() ? 0.1F : 0.5F;
      randomize(module, random,
                module.linear == nullptr ? of_table : 1 / std::sqrt(3 * static_cast<float>(module.cols)));
    }
  }
  return model;
}

UsedVocabulary::UsedVocabulary(const models::Model& model, std::initializer_list<Dataset*> datasets)
    : table_(*model.network.modules().front().weight), whole_(table_) {
  std::vector<int> new_ids(whole_.rows, -1);
  for (Dataset* dataset : datasets) {
    for (models::Encoded& input : dataset->inputs) {
      for (models::Sequence& sequence : input.sequences) {
        for (int& id : sequence.ids) {
          if (new_ids[id] < 0) {
            new_ids[id] = static_cast<int>(used_.size());
            used_.push_back(id);
          }
          id = new_ids[id];
        }
      }
    }
  }
  table_ = Tensor::uninitialized(static_cast<int>(used_.size()), whole_.cols);
  model.kernels.gather_rows(whole_, used_, {table_});
}

void UsedVocabulary::restore() const {
  for (int row = 0; row < table_.rows; ++row)
    std::copy_n(table_.row(row), table_.cols, whole_.row(used_[row]));
  table_ = whole_;
}

}  // namespace clary::train
