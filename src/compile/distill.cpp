#include "compile/distill.h"

#include <algorithm>
#include <atomic>

#include "base/log.h"
#include "compile/variations.h"
#include "train/trainer.h"

namespace clary::compile {
namespace {

using models::Model;
using models::Module;
using nn::Tensor;
using train::Lesson;

// The student's layers share out the teacher's; this is the first of a share.
int first_layer_of(int student_layer, const Model& student, const Model& teacher) {
  return student_layer * teacher.config.layers / student.config.layers;
}

bool starts_layer(const Module& module) { return module.names.size() > 1; }

struct Trace {
  // The input of each layer, and then the encoder's output.
  std::vector<Tensor> states;
  Tensor output;
};

Trace trace(const Model& model, nn::Pass& pass, const models::Batch& batch) {
  Trace result;
  const std::vector<Module>& modules = model.network.modules();
  const auto head = std::ranges::find(modules, Module::Role::head_linear, &Module::role);
  pass.observe_input = [&](const nn::Linear& layer, const Tensor& input) {
    const auto module = std::ranges::find(modules, &layer, &Module::linear);
    if (starts_layer(*module) || module == head) result.states.push_back(input);
  };
  result.output = model.network(pass, batch);
  pass.observe_input = nullptr;
  if (std::ssize(result.states) == model.config.layers)
    result.states.push_back(std::exchange(result.output, {}));
  return result;
}

// A few logits say too little about a text, so the student also follows the teacher's states from layer to
// layer.
class Imitation final : public train::Course {
 public:
  Imitation(const Model& student, const Model& teacher, std::span<const models::Sequence> sequences,
            int64_t lessons)
      : student_(student),
        teacher_(teacher),
        sequences_(sequences),
        lessons_(lessons),
        variations_(student.kernels, *student.network.modules().front().weight, sequences) {}

  int64_t size() const override { return lessons_; }

  void identify(Sha256& hash) const override {
    for (const models::Sequence& sequence : sequences_) train::hash_list<int>(hash, sequence.ids);
    for (const Module& module : teacher_.network.modules())
      train::hash_list<char>(hash, {static_cast<const char*>(module.weight->data), module.weight->bytes()});
  }

  train::DataFacts facts() const override { return {.training_rows = std::ssize(sequences_)}; }

  Lesson lesson(int index, Random& random) const override {
    Lesson lesson{sequences_[index % sequences_.size()]};
    variations_.vary(lesson.sequence, random);
    lesson.weight = lesson.sequence.length();
    return lesson;
  }

  Tensor forward(const Model& model, nn::Pass& pass, const models::Batch& batch) override {
    nn::Pass teaching(teacher_.kernels, teacher_.precision);
    wanted_ = trace(teacher_, teaching, batch);
    given_ = trace(model, pass, batch);
    return given_.output;
  }

  double loss(nn::Pass& pass, const Tensor& output, std::span<const Lesson> /*lessons*/, float scale,
              train::Inspector& /*inspector*/) override {
    const Trace given = std::move(given_);
    const Trace wanted = std::move(wanted_);
    const auto tokens = static_cast<float>(given.states[0].rows);
    // Each error counts against the size of what was wanted.
    const auto follow = [&](const Tensor& actual, const Tensor& expected, float share) {
      const float weight =
          share * tokens / std::max(static_cast<float>(pass.kernels().sum_of_squares(expected)), 1e-12F);
      return weight * squared_error(pass, actual, expected.floats(), scale * weight);
    };
    const int layers = student_.config.layers;
    double sum = follow(given.states.back(), wanted.states.back(), 1);
    for (int layer = 1; layer < layers; ++layer)
      sum += follow(given.states[layer], wanted.states[first_layer_of(layer, student_, teacher_)],
                    1 / static_cast<float>(layers));
    if (!output) return sum;
    if (student_.config.regression || student_.config.independent_labels)
      return sum + follow(output, wanted.output, 1);
    const float weight = tokens / static_cast<float>(output.rows);
    return sum + weight * divergence(pass, output, wanted.output, scale * weight);
  }

  // The compiler's own check follows.
  std::optional<train::Validation> validate(train::Inspector& /*inspector*/) override { return std::nullopt; }
  double score_of_guessing() const override { return 0; }

 private:
  const Model& student_;
  const Model& teacher_;
  std::span<const models::Sequence> sequences_;
  int64_t lessons_;
  Variations variations_;
  Trace given_;
  Trace wanted_;
};

std::unique_ptr<Model> starting_student(const models::ModelSource& source, const Model& original,
                                        int layers) {
  models::Config config = original.config;
  config.original[config.family->keys.layers] = config.layers = layers;
  auto student = std::make_unique<Model>(source, std::move(config), original.tokenizer);
  const std::vector<Module>& from = original.network.modules();
  const std::vector<Module>& to = student->network.modules();
  const auto before_layers = std::ranges::find_if(to, starts_layer) - to.begin();
  const auto per_layer = (std::ssize(from) - std::ssize(to)) / (original.config.layers - layers);
  for (ptrdiff_t i = 0; i < std::ssize(to); ++i) {
    const int layer = static_cast<int>(std::clamp<ptrdiff_t>((i - before_layers) / per_layer, 0, layers));
    // The last norm gives an embedder's vectors their scale and direction, which training would be slow to
    // find again.
    const bool ends_embedder = original.config.task == models::Task::feature_extraction &&
                               i == before_layers + layers * per_layer - 1;
    const int skipped =
        ends_embedder ? original.config.layers - layers : first_layer_of(layer, *student, original) - layer;
    const Module& module = from[i + skipped * per_layer];
    const bool is_trained = module.role != Module::Role::table;
    *to[i].weight = is_trained ? convert(student->kernels, *module.weight, nn::Type::f32) : *module.weight;
    if (module.bias != nullptr) *to[i].bias = convert(student->kernels, *module.bias, nn::Type::f32);
  }
  return student;
}

train::Recipe recipe_for(const models::Config& original, std::span<const models::Sequence> sequences,
                         int64_t steps) {
  constexpr int64_t tokens_in_a_step = 768;
  int64_t tokens = 0;
  for (const models::Sequence& sequence : sequences) tokens += sequence.length();
  // The tables stay as they are, so that words which the text lacks still fit the rest.
  return {
      .max_steps = steps > 0 ? steps : std::clamp<int64_t>(3 * tokens / tokens_in_a_step, 1500, 10'000),
      .learning_rate = original.hidden > 768   ? 1e-4
                       : original.hidden > 512 ? 2e-4
                                               : 5e-4,
      .batch_size = static_cast<int>(std::max<int64_t>(tokens_in_a_step * std::ssize(sequences) / tokens, 8)),
      .dropout = 0,
      .freeze_tables = true};
}

}  // namespace

std::unique_ptr<Model> distill(const models::ModelSource& source, const Model& original, const Model& teacher,
                               std::span<const models::Sequence> sequences,
                               const Distillation& distillation) {
  auto student = starting_student(source, original, distillation.layers);
  student->set_precision(std::nullopt);
  const train::Options options{.recipe = recipe_for(original.config, sequences, distillation.steps),
                               .makes_checks = false};
  log::info("distilling {} layers into {}, on {} texts and variations of them", original.config.layers,
            distillation.layers, sequences.size());
  Imitation course(*student, teacher, sequences,
                   std::max(options.recipe.max_steps * options.recipe.batch_size, std::ssize(sequences)));
  train::Trainer trainer(*student, course, options);
  // A folder for each run, so that trying other options does not lose this one's work.
  const std::string run_id = trainer.run_id();
  const train::Checkpoints checkpoints(distillation.checkpoint_folder / run_id, run_id);
  if (!checkpoints.is_own()) checkpoints.remove();
  trainer.run(checkpoints, std::atomic(false));
  trainer.save(checkpoints);
  student->set_precision(nn::Precision::fp32);
  for (const Module& module : student->network.modules()) {
    if (module.linear == nullptr) continue;
    module.linear->precision = nn::Precision::fp32;
    module.linear->pack(student->kernels);
  }
  return student;
}

}  // namespace clary::compile
