#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/progress.h"
#include "models/encoding.h"
#include "models/source.h"

namespace clary::models {

// One sequence of an input.
struct Piece {
  Encoded* input;
  size_t index;

  const Sequence& sequence() const { return input->sequences[index]; }
};

std::vector<Piece> pieces_of(std::span<Encoded> inputs);

// A network with its settings and its tokenizer. Const methods are thread-safe.
class Model {
 public:
  // Has no weights yet. The source must still exist when the model is saved.
  Model(const ModelSource& source, Config settings,
        std::shared_ptr<const text::Tokenizer> shared_tokenizer = nullptr);

  // A table model, which needs no files beside its own.
  explicit Model(Config settings) : config(std::move(settings)), network(config) {}

  enum class Keep { packed_only, weights };

  // Ready for inference. With no precision, a compiled model runs as compiled, and any other in
  // bf16 where the CPU has it. With no task, the model's files decide.
  static std::unique_ptr<Model> load(const ModelSource& source, std::optional<nn::Precision> precision = {},
                                     Keep keep = Keep::packed_only, std::optional<Task> task = {});

  // For the encoder's float layers; the head always runs in fp32.
  void set_precision(std::optional<nn::Precision> wanted);
  std::string_view precision_name() const;
  nn::Precision precision_of(const Module& module) const;

  Encoded encode(const data::Example& input, const EncodeOptions& options = {}) const;

  // Runs the pieces as one batch, and fills their rows of their inputs' logits.
  void score(std::span<const Piece> pieces) const;
  // Runs any number of inputs, in batches.
  void score_all(std::span<Encoded> inputs, Progress* progress = nullptr) const;

  // The values in each row of a sequence's result.
  int result_width(const Sequence& sequence) const;

  // One row of a scored input's logits or vectors; an Error if they are not finite.
  std::span<const float> logits(const Encoded& input, int row = 0) const;

  // Writes the tokenizer's files, the weights and then config.json.
  void save(const fs::path& folder) const;

  Config config;
  // Null for a table model.
  std::shared_ptr<const text::Tokenizer> tokenizer;
  Network network;
  const kernels::Kernels& kernels = kernels::cpu_kernels();
  nn::Precision precision = nn::Precision::fp32;
  // When set, sees the input of each linear layer.
  std::function<void(const nn::Linear&, const nn::Tensor&)> observe_input;

 private:
  void score_together(std::span<const Piece> pieces) const;

  fs::path source_folder_;
};

inline constexpr std::string_view checkpoint_folder_name = "clary-checkpoint";

Config read_config(const ModelSource& source);

// The tokens in a batch: enough to keep every core busy, few enough to stay in their caches.
int batch_token_budget();

}  // namespace clary::models
