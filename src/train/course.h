#pragma once

#include <optional>
#include <span>

#include "base/hash.h"
#include "train/inspector.h"
#include "train/options.h"

namespace clary::train {

// One example, as a step sees it.
struct Lesson {
  models::Sequence sequence;
  // Negative where there is nothing to learn.
  std::vector<int> classes;
  // NaN where there is nothing to learn.
  std::vector<float> numbers;
  // Its share of the mean loss: usually the number of its targets.
  double weight = 0;
};

inline models::Batch batch_of(std::span<const Lesson> lessons, const models::Config& config) {
  std::vector<const models::Sequence*> sequences;
  for (const Lesson& lesson : lessons) sequences.push_back(&lesson.sequence);
  return {sequences, config};
}

struct Validation {
  double loss = 0;
  // Higher is better; the loss decides between equal scores.
  double score = 0;
  // As in "val_acc: 0.9000".
  std::string figures;
};

// What a run learns from: the part of training that depends on the task.
class Course {
 public:
  virtual ~Course() = default;

  virtual int64_t size() const = 0;
  // Adds all that decides the trained weights.
  virtual void identify(Sha256& hash) const = 0;
  virtual DataFacts facts() const = 0;

  // `random` is for what changes each time the example is seen.
  virtual Lesson lesson(int index, Random& random) const = 0;
  virtual nn::Tensor forward(const models::Model& model, nn::Pass& pass, const models::Batch& batch) {
    return model.network(pass, batch);
  }
  // The lessons' summed loss. Starts the backward pass from `scale` times it.
  virtual double loss(nn::Pass& pass, const nn::Tensor& output, std::span<const Lesson> lessons, float scale,
                      Inspector& inspector) = 0;

  // Nothing if there is no data to validate on.
  virtual std::optional<Validation> validate(Inspector& inspector) = 0;
  // Of a model that ignores its input.
  virtual double score_of_guessing() const = 0;
};

template <class T>
void hash_list(Sha256& hash, std::span<const T> values) {
  hash.update(std::to_string(values.size()) + ':');
  hash.update({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

}  // namespace clary::train
