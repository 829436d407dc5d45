#include "train/text_course.h"

#include <algorithm>
#include <unordered_set>

#include "train/evaluation.h"

namespace clary::train {
namespace {

size_t fingerprint_of(const models::Encoded& input) {
  size_t hash = 0;
  for (const models::Sequence& sequence : input.sequences)
    hash = hash * 31 + std::hash<std::string_view>()({reinterpret_cast<const char*>(sequence.ids.data()),
                                                      sequence.ids.size() * sizeof(int)});
  return hash;
}

class TextCourse final : public Course {
 public:
  TextCourse(const models::Model& model, const Dataset& training, Dataset& validation)
      : model_(model), training_(training), validation_(validation) {
    for (size_t i = 0; i < training.inputs.size(); ++i) {
      for (const models::Sequence& sequence : training.inputs[i].sequences)
        items_.push_back(
            {&sequence, std::span(training.targets[i]).subspan(sequence.result_row, sequence.scored)});
    }
  }

  int64_t size() const override { return std::ssize(items_); }

  void identify(Sha256& hash) const override {
    for (const Item& item : items_) {
      hash_list<int>(hash, item.sequence->ids);
      hash_list(hash, item.targets);
    }
    for (size_t i = 0; i < validation_.inputs.size(); ++i) {
      for (const models::Sequence& sequence : validation_.inputs[i].sequences)
        hash_list<int>(hash, sequence.ids);
      hash_list<int>(hash, validation_.targets[i]);
    }
  }

  DataFacts facts() const override {
    std::unordered_set<size_t> trained;
    for (const models::Encoded& input : training_.inputs) trained.insert(fingerprint_of(input));
    const auto is_cut = [](const models::Encoded& input) { return input.truncated > 0; };
    const auto is_seen = [&](const models::Encoded& input) {
      return trained.contains(fingerprint_of(input));
    };
    return {.training_rows = std::ssize(training_.inputs),
            .cut_rows = std::ranges::count_if(training_.inputs, is_cut),
            .validation_rows = std::ssize(validation_.inputs),
            .leaked_rows = std::ranges::count_if(validation_.inputs, is_seen)};
  }

  Lesson lesson(int index, Random& /*random*/) const override {
    const auto& [sequence, targets] = items_[index];
    Lesson lesson{*sequence,
                  std::vector(tags_tokens() ? sequence->length() : 1, -1),
                  {},
                  static_cast<double>(targets.size())};
    std::ranges::copy(targets, lesson.classes.begin() + sequence->first_scored);
    return lesson;
  }

  double loss(nn::Pass& pass, const nn::Tensor& output, std::span<const Lesson> lessons, float scale,
              Inspector& inspector) override {
    std::vector<int> targets;
    for (const Lesson& lesson : lessons) std::ranges::copy(lesson.classes, std::back_inserter(targets));
    inspector.inspect_answers(output, targets);
    return cross_entropy(pass, output, targets, scale);
  }

  std::optional<Validation> validate(Inspector& inspector) override {
    if (validation_.inputs.empty()) return std::nullopt;
    const debug::Microseconds start = debug::now_in_microseconds();
    const Evaluation result = evaluate(model_, validation_);
    inspector.inspect_evaluation(answers_of(model_, validation_), result.loss, start);
    return Validation{result.loss, tags_tokens() ? result.f1 : result.accuracy,
                      fmt::format("val_acc: {:.4f} val_f1: {:.4f}", result.accuracy, result.f1)};
  }

  double score_of_guessing() const override {
    if (tags_tokens()) return 0;
    std::vector<double> counts(model_.config.labels.size());
    for (const std::vector<int>& targets : validation_.targets) counts[targets[0]] += 1;
    return std::ranges::max(counts) / static_cast<double>(validation_.targets.size());
  }

 private:
  struct Item {
    const models::Sequence* sequence;
    std::span<const int> targets;
  };

  bool tags_tokens() const { return model_.config.task == models::Task::token_classification; }

  const models::Model& model_;
  const Dataset& training_;
  Dataset& validation_;
  std::vector<Item> items_;
};

}  // namespace

std::unique_ptr<Course> make_text_course(const models::Model& model, const Dataset& training,
                                         Dataset& validation) {
  return std::make_unique<TextCourse>(model, training, validation);
}

}  // namespace clary::train
