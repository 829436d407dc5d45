#include "models/model.h"

#include <algorithm>
#include <cmath>

#include "models/task_choice.h"
#include "models/unsupported.h"
#include "models/weights.h"
#include "text/unsupported.h"

namespace clary::models {

using nn::Precision;

namespace {

std::shared_ptr<const text::Tokenizer> tokenizer_of(const ModelSource& source, const Config& config) {
  if (config.table) return nullptr;
  try {
    return std::make_shared<text::Tokenizer>(source.folder(), config.embedder.lowers_case);
  } catch (const text::UnsupportedTokenizer& error) {
    throw UnsupportedModel("{}", error.what());
  }
}

}  // namespace

Config read_config(const ModelSource& source) {
  if (!fs::exists(source.folder() / "config.json") && fs::exists(source.folder() / checkpoint_folder_name)) {
    throw InputError("{} has not finished training; repeat its `clary train` command to resume",
                     source.reference());
  }
  return read_config(source.folder() / "config.json");
}

int batch_token_budget() { return std::clamp(264 * kernels::cpu_threads(), 528, 4224); }

std::vector<Piece> pieces_of(std::span<Encoded> inputs) {
  std::vector<Piece> pieces;
  for (Encoded& input : inputs) {
    for (size_t index = 0; index < input.sequences.size(); ++index) pieces.push_back({&input, index});
  }
  return pieces;
}

Model::Model(const ModelSource& source, Config settings,
             std::shared_ptr<const text::Tokenizer> shared_tokenizer)
    : config(std::move(settings)),
      tokenizer(shared_tokenizer ? std::move(shared_tokenizer) : tokenizer_of(source, config)),
      network(config),
      source_folder_(source.folder()) {
  if (tokenizer && tokenizer->vocabulary_size() > config.vocabulary_size) {
    throw InputError(
        "{}: the tokenizer has {} tokens but the model only {}. Use the tokenizer that it was trained with.",
        source.reference(), tokenizer->vocabulary_size(), config.vocabulary_size);
  }
}

std::unique_ptr<Model> Model::load(const ModelSource& source, std::optional<Precision> precision, Keep keep,
                                   std::optional<Task> task) {
  Config config = config_for_inference(source, task);
  if (config.compiled && precision) {
    throw InputError(
        "{} is compiled to int8. Leave out --precision, or use the model that it was compiled from.",
        source.reference());
  }
  auto model = std::make_unique<Model>(source, std::move(config));
  model->set_precision(precision);
  const StoredWeights stored(source.folder(), model->config);
  for (const Module& module : model->network.modules()) {
    stored.load(module);
    if (module.linear == nullptr) continue;
    module.linear->precision = model->precision_of(module);
    module.linear->pack(model->kernels);
    if (keep == Keep::packed_only) module.linear->keep_only_packed();
  }
  return model;
}

void Model::set_precision(std::optional<Precision> wanted) {
  if (wanted == Precision::bf16 && !kernels.has_bf16)
    throw InputError("this CPU has no bf16 instructions; leave out --precision");
  precision = wanted.value_or(kernels.has_bf16 ? Precision::bf16 : Precision::fp32);
}

Precision Model::precision_of(const Module& module) const {
  if (module.weight->type == nn::Type::i8) return Precision::int8;
  return module.role == Module::Role::encoder_linear ? precision : Precision::fp32;
}

std::string_view Model::precision_name() const {
  return config.compiled ? "int8" : precision == Precision::bf16 ? "bf16" : "fp32";
}

Encoded Model::encode(const data::Example& input, const EncodeOptions& options) const {
  if (!tokenizer) throw InputError("this is a table model, which reads records and not text");
  return models::encode(config, *tokenizer, input, options);
}

void Model::score(std::span<const Piece> pieces) const {
  // Each kind has a pass of its own, so that what shares a batch cannot change how a piece is computed.
  std::vector<Piece> sorted(pieces.begin(), pieces.end());
  const auto others = std::ranges::partition(
      sorted, [](const Piece& piece) { return piece.sequence().pools_first_token_only(); });
  if (others.begin() != sorted.begin()) score_together({sorted.begin(), others.begin()});
  if (!others.empty()) score_together(others);
}

void Model::score_together(std::span<const Piece> pieces) const {
  std::vector<const Sequence*> sequences;
  for (const Piece& piece : pieces) sequences.push_back(&piece.sequence());
  const Batch batch(sequences, config);
  nn::Pass pass(kernels, precision);
  pass.observe_input = observe_input;
  const nn::Tensor rows = network(pass, batch);
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Sequence& sequence = *sequences[i];
    const nn::View own = batch.first_token_only ? rows.row_range(static_cast<int>(i), 1)
                                                : rows.row_range(batch.offsets[i], sequence.length());
    const size_t width = result_width(sequence);
    std::vector<float>& result = pieces[i].input->logits;
    result.resize(pieces[i].input->result_rows() * width);
    if (sequence.pooling.empty()) {
      std::copy_n(own.row(sequence.first_scored), sequence.scored * width,
                  result.data() + sequence.result_row * width);
      continue;
    }
    nn::Tensor pooled = nn::Tensor::uninitialized(1, own.cols * static_cast<int>(sequence.pooling.size()));
    pool(own, sequence.first_scored, sequence.pooling, pooled.floats());
    if (sequence.projected) pooled = network.project(pass, std::move(pooled));
    std::ranges::copy(pooled.floats(), result.begin());
  }
}

int Model::result_width(const Sequence& sequence) const {
  if (config.task != Task::feature_extraction) return static_cast<int>(config.labels.size());
  if (sequence.projected) return config.embedder.width(config.hidden);
  return config.hidden * std::max(static_cast<int>(sequence.pooling.size()), 1);
}

void Model::score_all(std::span<Encoded> inputs, Progress* progress) const {
  const std::vector<Piece> pieces = pieces_of(inputs);
  for (std::span rest(pieces); !rest.empty();) {
    size_t count = 1;
    int tokens = rest[0].sequence().length();
    while (count < rest.size() && (tokens += rest[count].sequence().length()) <= batch_token_budget())
      ++count;
    score(rest.first(count));
    if (progress != nullptr) progress->update(rest[count - 1].input - inputs.data());
    rest = rest.subspan(count);
  }
}

std::span<const float> Model::logits(const Encoded& input, int row) const {
  const size_t width = result_width(input.sequences.front());
  const auto values = std::span(input.logits).subspan(row * width, width);
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    throw Error("the model's output is not a number: its weights are damaged, or its training diverged");
  }
  return values;
}

void Model::save(const fs::path& folder) const {
  for (const std::string_view name : text::Tokenizer::file_names()) {
    if (tokenizer && fs::exists(source_folder_ / name))
      write_file(folder / name, read_file(source_folder_ / name));
  }
  write_weights(network, folder / weights_file_name(config));
  write_config(config, folder / "config.json");
}

}  // namespace clary::models
