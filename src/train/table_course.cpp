#include "train/table_course.h"

#include <algorithm>
#include <cmath>

#include "train/window_noise.h"

namespace clary::train {
namespace {

using data::Field;

struct Scored {
  Validation validation;
  // Empty unless the task has classes.
  Answers answers;
};

class WindowCourse : public TableCourse {
 public:
  WindowCourse(const models::Model& model, TableData training, TableData validation,
               const TableOptions& options)
      : model_(model),
        fields_(model.config.table->schema.fields),
        noise_(model.config),
        training_(std::move(training)),
        validation_(std::move(validation)),
        options_(options) {
    if (!model.config.has_sequence_head() || validation_.windows.empty()) return;
    for (size_t index = 0; index < fields_.size(); ++index) {
      if (fields_[index].kind == Field::Kind::weekday && !fields_[index].is_withheld)
        on_trial_.push_back(index);
    }
  }

  int64_t size() const override { return std::ssize(training_.windows); }

  void identify(Sha256& hash) const override {
    hash.update(fmt::format("{} {} {}", to_json(schema_to_json(model_.config.table->schema)),
                            options_.mask_rate, options_.balances_classes.value_or(false)));
    hash_list<data::Window>(hash, training_.windows);
    hash_list<data::Window>(hash, validation_.windows);
    for (const std::vector<float>& cells : training_.log->fields) hash_list<float>(hash, cells);
    for (const std::vector<float>& cells : training_.log->labels) hash_list<float>(hash, cells);
    if (validation_.log == training_.log) return;
    for (const std::vector<float>& cells : validation_.log->fields) hash_list<float>(hash, cells);
    for (const std::vector<float>& cells : validation_.log->labels) hash_list<float>(hash, cells);
  }

  DataFacts facts() const override {
    return {.training_rows = size(), .validation_rows = std::ssize(validation_.windows)};
  }

  std::optional<Validation> validate(Inspector& inspector) override {
    if (validation_.windows.empty()) return std::nullopt;
    const debug::Microseconds start = debug::now_in_microseconds();
    const Scored scored = better_score();
    inspector.inspect_evaluation(scored.answers, scored.validation.loss, start);
    return scored.validation;
  }

  std::vector<size_t> harmful_fields() override {
    if (!on_trial_.empty()) better_score();
    return validation_.hidden_fields;
  }

 protected:
  virtual Scored score() = 0;

  models::Sequence sequence_of(const TableData& data, size_t index) const {
    return std::move(encode_window(model_.config, *data.log, data.windows[index]).sequences[0]);
  }

  models::Sequence noisy_sequence(int index, Random& random) const {
    models::Sequence sequence = sequence_of(training_, index);
    noise_.blur_numbers(sequence, random);
    noise_.hide_at_times(sequence, on_trial_, random);
    noise_.blank_some_cells(sequence, random);
    return sequence;
  }

  const models::Model& model_;
  const std::vector<Field>& fields_;
  WindowNoise noise_;
  TableData training_;
  TableData validation_;
  const TableOptions& options_;

 private:
  // Leaves the fields on trial hidden from validation if that is better.
  Scored better_score() {
    validation_.hidden_fields.clear();
    Scored with = score();
    if (on_trial_.empty() || model_.config.dropout == 0) return with;
    validation_.hidden_fields = on_trial_;
    if (Scored without = score(); without.validation.loss < with.validation.loss) return without;
    validation_.hidden_fields.clear();
    return with;
  }

  // The weekday: with the month it nearly names the day, so a model may memorise days in place of learning.
  std::vector<size_t> on_trial_;
};

class MaskedCells final : public WindowCourse {
 public:
  using WindowCourse::WindowCourse;

  Lesson lesson(int index, Random& random) const override { return masked(training_, index, random); }

  double loss(nn::Pass& pass, const nn::Tensor& output, std::span<const Lesson> lessons, float scale,
              Inspector& /*inspector*/) override {
    return masked_loss(pass, output, lessons, scale);
  }

  Scored score() override {
    // The same cells at every epoch.
    Random random(0);
    double sum = 0;
    double cells = 0;
    for (size_t index = 0; index < validation_.windows.size();) {
      std::vector<Lesson> lessons;
      for (int rows = 0; index < validation_.windows.size() && rows < models::batch_token_budget(); ++index) {
        rows += lessons.emplace_back(masked(validation_, index, random)).sequence.length();
        cells += lessons.back().weight;
      }
      const models::Batch batch = batch_of(lessons, model_.config);
      nn::Pass pass(model_.kernels, model_.precision);
      sum += masked_loss(pass, model_.network(pass, batch), lessons, 1);
    }
    return {{sum / cells, -sum / cells, fmt::format("val_perplexity: {:.3f}", std::exp(sum / cells))}};
  }

  double score_of_guessing() const override {
    double entropy = 0;
    for (const Field& field : fields_)
      entropy += std::log(field.classes()) / static_cast<double>(fields_.size());
    return -entropy;
  }

 private:
  // Only the masked cells get logits, and only for their own field's classes.
  double masked_loss(nn::Pass& pass, const nn::Tensor& output, std::span<const Lesson> lessons, float scale) {
    masked_rows_.assign(fields_.size(), {});
    std::vector<std::vector<int>> targets(fields_.size());
    int row = 0;
    for (const Lesson& lesson : lessons) {
      for (std::span rest(lesson.classes); !rest.empty(); rest = rest.subspan(fields_.size()), ++row) {
        for (size_t field = 0; field < fields_.size(); ++field) {
          if (rest[field] < 0) continue;
          masked_rows_[field].push_back(row);
          targets[field].push_back(rest[field]);
        }
      }
    }
    const nn::Tensor prepared = model_.network.prepare_guesses(pass, output);
    double sum = 0;
    for (size_t field = 0; field < fields_.size(); ++field) {
      if (targets[field].empty()) continue;
      const nn::Tensor rows = gather_rows(pass, {{prepared, masked_rows_[field]}});
      sum += cross_entropy(pass, model_.network.guess_field(pass, rows, field), targets[field], scale);
    }
    return sum;
  }

  Lesson masked(const TableData& data, size_t index, Random& random) const {
    Lesson lesson{sequence_of(data, index)};
    models::Sequence& sequence = lesson.sequence;
    lesson.classes.assign(sequence.ids.size(), -1);
    std::vector<size_t> chosen;
    for (size_t cell = 0; cell < sequence.ids.size(); ++cell) {
      if (happens(options_.mask_rate, random)) chosen.push_back(cell);
    }
    if (chosen.empty()) chosen.push_back(random.next() % sequence.ids.size());
    for (const size_t cell : chosen) lesson.classes[cell] = noise_.class_at(sequence, cell);
    noise_.blank_some_cells(sequence, random);
    for (const size_t cell : chosen) {
      const Field& field = fields_[cell % fields_.size()];
      if (happens(0.8, random)) {
        noise_.set_cell(sequence, cell, field.classes());
      } else if (happens(0.5, random)) {
        // A real cell of the same field, which is not plainly false.
        const int row = training_.windows[random.next() % training_.windows.size()].end - 1;
        const float other = training_.log->fields[cell % fields_.size()][row];
        noise_.set_cell(sequence, cell, field.class_of(other), field.value_of(other));
      }
    }
    lesson.weight = static_cast<double>(chosen.size());
    return lesson;
  }

  // By field. The backward pass reads them.
  std::vector<std::vector<int>> masked_rows_;
};

class WindowClasses final : public WindowCourse {
 public:
  WindowClasses(const models::Model& model, TableData training, TableData validation,
                const TableOptions& options)
      : WindowCourse(model, std::move(training), std::move(validation), options) {
    if (!options.balances_classes.value_or(false)) return;
    const std::vector<double> shares = shares_in(training_);
    for (const double share : shares)
      weights_.push_back(share > 0 ? static_cast<float>(1 / (share * static_cast<double>(shares.size())))
                                   : 1);
  }

  Lesson lesson(int index, Random& random) const override {
    return {noisy_sequence(index, random), {class_at(training_, training_.windows[index])}, {}, 1};
  }

  double loss(nn::Pass& pass, const nn::Tensor& output, std::span<const Lesson> lessons, float scale,
              Inspector& inspector) override {
    std::vector<int> targets;
    for (const Lesson& lesson : lessons) targets.push_back(lesson.classes[0]);
    inspector.inspect_answers(output, targets);
    return cross_entropy(pass, output, targets, weights_, scale);
  }

  // By the loss, because the accuracy says little about a rare label.
  Scored score() override {
    Answers answers = answers_of(model_, validation_);
    const Evaluation result = evaluate(model_.kernels, answers);
    nn::Pass pass(model_.kernels, model_.precision);
    const double mean = cross_entropy(pass, {answers.view()}, answers.targets, weights_, 1) /
                        static_cast<double>(answers.targets.size());
    const std::string auc = result.auc ? fmt::format(" val_auc: {:.4f}", *result.auc) : "";
    return {{mean, -mean, fmt::format("val_acc: {:.4f} val_f1: {:.4f}{}", result.accuracy, result.f1, auc)},
            std::move(answers)};
  }

  double score_of_guessing() const override {
    std::vector<double> shares = shares_in(validation_);
    for (size_t i = 0; i < weights_.size(); ++i) shares[i] *= weights_[i];
    const double total = std::reduce(shares.begin(), shares.end());
    double score = 0;
    for (const double share : shares) score += share > 0 ? share * std::log(share / total) : 0;
    return score;
  }

 private:
  static int class_at(const TableData& data, const data::Window& window) {
    return static_cast<int>(data.log->labels[0][window.label_row]);
  }

  std::vector<double> shares_in(const TableData& data) const {
    std::vector<double> shares(model_.config.labels.size());
    for (const data::Window& window : data.windows)
      shares[class_at(data, window)] += 1 / static_cast<double>(data.windows.size());
    return shares;
  }

  // Empty when all are 1.
  std::vector<float> weights_;
};

class WindowNumbers final : public WindowCourse {
 public:
  using WindowCourse::WindowCourse;

  Lesson lesson(int index, Random& random) const override {
    Lesson lesson{noisy_sequence(index, random)};
    for (const std::vector<float>& label : training_.log->labels)
      lesson.weight +=
          std::isnan(lesson.numbers.emplace_back(label[training_.windows[index].label_row])) ? 0 : 1;
    return lesson;
  }

  double loss(nn::Pass& pass, const nn::Tensor& output, std::span<const Lesson> lessons, float scale,
              Inspector& /*inspector*/) override {
    std::vector<float> targets;
    for (const Lesson& lesson : lessons) std::ranges::copy(lesson.numbers, std::back_inserter(targets));
    return squared_error(pass, output, targets, scale);
  }

  Scored score() override {
    const RegressionErrors errors = regression_errors(model_, validation_);
    return {{errors.loss, -errors.loss,
             fmt::format("val_rmse: {:.6g} val_mae: {:.6g}", errors.rmse, errors.mae)}};
  }

  // The training mean is 0.
  double score_of_guessing() const override {
    double sum = 0;
    double count = 0;
    for (const std::vector<float>& label : validation_.log->labels) {
      for (const data::Window& window : validation_.windows) {
        if (std::isnan(label[window.label_row])) continue;
        sum += std::pow(label[window.label_row], 2);
        count += 1;
      }
    }
    return -sum / count;
  }
};

}  // namespace

std::unique_ptr<TableCourse> make_table_course(const models::Model& model, TableData training,
                                               TableData validation, const TableOptions& options) {
  if (model.config.task == models::Task::table_pretraining)
    return std::make_unique<MaskedCells>(model, std::move(training), std::move(validation), options);
  if (model.config.task == models::Task::table_classification)
    return std::make_unique<WindowClasses>(model, std::move(training), std::move(validation), options);
  return std::make_unique<WindowNumbers>(model, std::move(training), std::move(validation), options);
}

}  // namespace clary::train
