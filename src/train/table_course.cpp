#include "train/table_course.h"

#include <algorithm>
#include <cmath>

namespace clary::train {
namespace {

using data::Field;

bool happens(double chance, Random& random) { return random.symmetric() < 2 * chance - 1; }

class TableCourse : public Course {
 public:
  TableCourse(const models::Model& model, TableData training, TableData validation,
              const TableOptions& options)
      : model_(model),
        fields_(model.config.table->schema.fields),
        training_(std::move(training)),
        validation_(std::move(validation)),
        options_(options) {
    for (const Field& field : fields_) first_tokens_.push_back(first_tokens_.back() + field.tokens());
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

 protected:
  models::Sequence sequence_of(const TableData& data, size_t index) const {
    return std::move(encode_window(model_.config, *data.log, data.windows[index]).sequences[0]);
  }

  void set_cell(models::Sequence& sequence, size_t cell, int token, float value = 0) const {
    sequence.ids[cell] = first_tokens_[cell % fields_.size()] + token;
    sequence.values[cell] = value;
  }

  // So that every field's missing and unknown tokens are trained, even if the file never needs them.
  void blank_some_cells(models::Sequence& sequence, Random& random) const {
    const double rate = model_.config.dropout / 20;
    for (size_t cell = 0; rate > 0 && cell < sequence.ids.size(); ++cell) {
      if (happens(rate, random) && !fields_[cell % fields_.size()].is_withheld)
        set_cell(sequence, cell, happens(0.5, random) ? Field::missing_class : Field::unknown_class);
    }
  }

  const models::Model& model_;
  const std::vector<Field>& fields_;
  std::vector<int> first_tokens_{0};
  TableData training_;
  TableData validation_;
  const TableOptions& options_;
};

class MaskedCells final : public TableCourse {
 public:
  using TableCourse::TableCourse;

  Lesson lesson(int index, Random& random) const override { return masked(training_, index, random); }

  // Only the masked cells get logits, and only for their own field's classes.
  double loss(nn::Pass& pass, const nn::Tensor& output, std::span<const Lesson> lessons, float scale,
              Inspector& /*inspector*/) override {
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

  std::optional<Validation> validate(Inspector& inspector) override {
    if (validation_.windows.empty()) return std::nullopt;
    const debug::Microseconds start = debug::now_in_microseconds();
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
      sum += loss(pass, model_.network(pass, batch), lessons, 1, inspector);
    }
    inspector.inspect_evaluation({}, sum / cells, start);
    return Validation{sum / cells, -sum / cells,
                      fmt::format("val_perplexity: {:.3f}", std::exp(sum / cells))};
  }

  double score_of_guessing() const override {
    double entropy = 0;
    for (const Field& field : fields_)
      entropy += std::log(field.classes()) / static_cast<double>(fields_.size());
    return -entropy;
  }

 private:
  Lesson masked(const TableData& data, size_t index, Random& random) const {
    Lesson lesson{sequence_of(data, index)};
    models::Sequence& sequence = lesson.sequence;
    lesson.classes.assign(sequence.ids.size(), -1);
    std::vector<size_t> chosen;
    for (size_t cell = 0; cell < sequence.ids.size(); ++cell) {
      if (happens(options_.mask_rate, random)) chosen.push_back(cell);
    }
    if (chosen.empty()) chosen.push_back(random.next() % sequence.ids.size());
    for (const size_t cell : chosen)
      lesson.classes[cell] = sequence.ids[cell] - first_tokens_[cell % fields_.size()];
    blank_some_cells(sequence, random);
    for (const size_t cell : chosen) {
      const Field& field = fields_[cell % fields_.size()];
      if (happens(0.8, random)) {
        set_cell(sequence, cell, field.classes());
      } else if (happens(0.5, random)) {
        // A real cell of the same field, which is not plainly false.
        const int row = training_.windows[random.next() % training_.windows.size()].end - 1;
        const float other = training_.log->fields[cell % fields_.size()][row];
        set_cell(sequence, cell, field.class_of(other), field.value_of(other));
      }
    }
    lesson.weight = static_cast<double>(chosen.size());
    return lesson;
  }

  // By field. The backward pass reads them.
  std::vector<std::vector<int>> masked_rows_;
};

class WindowClasses final : public TableCourse {
 public:
  WindowClasses(const models::Model& model, TableData training, TableData validation,
                const TableOptions& options)
      : TableCourse(model, std::move(training), std::move(validation), options) {
    if (!options.balances_classes.value_or(false)) return;
    const std::vector<double> shares = shares_in(training_);
    for (const double share : shares)
      weights_.push_back(share > 0 ? static_cast<float>(1 / (share * static_cast<double>(shares.size())))
                                   : 1);
  }

  Lesson lesson(int index, Random& random) const override {
    Lesson lesson{sequence_of(training_, index), {class_at(training_, training_.windows[index])}, {}, 1};
    blank_some_cells(lesson.sequence, random);
    return lesson;
  }

  double loss(nn::Pass& pass, const nn::Tensor& output, std::span<const Lesson> lessons, float scale,
              Inspector& inspector) override {
    std::vector<int> targets;
    for (const Lesson& lesson : lessons) targets.push_back(lesson.classes[0]);
    inspector.inspect_answers(output, targets);
    return cross_entropy(pass, output, targets, weights_, scale);
  }

  // By the loss, because the accuracy says little about a rare label.
  std::optional<Validation> validate(Inspector& inspector) override {
    if (validation_.windows.empty()) return std::nullopt;
    const debug::Microseconds start = debug::now_in_microseconds();
    const Answers answers = answers_of(model_, validation_);
    const Evaluation result = evaluate(model_.kernels, answers);
    nn::Pass pass(model_.kernels, model_.precision);
    const double mean = cross_entropy(pass, {answers.view()}, answers.targets, weights_, 1) /
                        static_cast<double>(answers.targets.size());
    inspector.inspect_evaluation(answers, mean, start);
    const std::string auc = result.auc ? fmt::format(" val_auc: {:.4f}", *result.auc) : "";
    return Validation{mean, -mean,
                      fmt::format("val_acc: {:.4f} val_f1: {:.4f}{}", result.accuracy, result.f1, auc)};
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

class WindowNumbers final : public TableCourse {
 public:
  using TableCourse::TableCourse;

  Lesson lesson(int index, Random& random) const override {
    Lesson lesson{sequence_of(training_, index)};
    for (const std::vector<float>& label : training_.log->labels)
      lesson.weight +=
          std::isnan(lesson.numbers.emplace_back(label[training_.windows[index].label_row])) ? 0 : 1;
    blank_some_cells(lesson.sequence, random);
    return lesson;
  }

  double loss(nn::Pass& pass, const nn::Tensor& output, std::span<const Lesson> lessons, float scale,
              Inspector& /*inspector*/) override {
    std::vector<float> targets;
    for (const Lesson& lesson : lessons) std::ranges::copy(lesson.numbers, std::back_inserter(targets));
    return squared_error(pass, output, targets, scale);
  }

  std::optional<Validation> validate(Inspector& inspector) override {
    if (validation_.windows.empty()) return std::nullopt;
    const debug::Microseconds start = debug::now_in_microseconds();
    const RegressionErrors errors = regression_errors(model_, validation_);
    inspector.inspect_evaluation({}, errors.loss, start);
    return Validation{errors.loss, -errors.loss,
                      fmt::format("val_rmse: {:.6g} val_mae: {:.6g}", errors.rmse, errors.mae)};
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

std::unique_ptr<Course> make_table_course(const models::Model& model, TableData training,
                                          TableData validation, const TableOptions& options) {
  if (model.config.task == models::Task::table_pretraining)
    return std::make_unique<MaskedCells>(model, std::move(training), std::move(validation), options);
  if (model.config.task == models::Task::table_classification)
    return std::make_unique<WindowClasses>(model, std::move(training), std::move(validation), options);
  return std::make_unique<WindowNumbers>(model, std::move(training), std::move(validation), options);
}

}  // namespace clary::train
