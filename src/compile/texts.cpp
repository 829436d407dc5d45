#include "compile/texts.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"

namespace clary::compile {
namespace {

constexpr size_t fewest_texts = 10;
constexpr int64_t most_training_tokens = 10'000'000;

struct Part {
  Texts& texts;
  // A part is full when it has both.
  int64_t tokens_wanted;
  size_t texts_wanted;
  int64_t tokens = 0;

  bool full() const { return tokens >= tokens_wanted && texts.inputs.size() >= texts_wanted; }
};

// take(index) gives an input with its example.
template <class Take>
Split split_inputs(const models::Model& model, size_t count, bool with_training, const Take& take) {
  Split split;
  // Every token of an entity model's text is evidence; any other gives one answer for each text.
  const size_t answers = model.config.task == models::Task::token_classification ? 0 : 1;
  std::array parts{Part{split.check, 30'000, 500 * answers}, Part{split.selection, 20'000, 300 * answers},
                   Part{split.calibration, 8'000, 64 * answers}};
  // Training needs most of the text, and shares its part with all but the check.
  const std::array turns = with_training ? std::array{0, 1, 2, 1, 1} : std::array{0, 1, 2, 0, 1};
  int64_t training_tokens_wanted = with_training ? most_training_tokens : 0;
  std::set<std::vector<int>> seen;
  size_t turn = 0;
  for (const int index : Random(0).permutation(count)) {
    const bool are_full = std::ranges::all_of(parts, &Part::full);
    if (are_full && training_tokens_wanted <= 0) break;
    auto [input, example] = take(index);
    if (input.sequences.empty() || !seen.insert(input.sequences[0].ids).second) continue;
    while (!are_full && training_tokens_wanted <= 0 && parts[turns[turn % turns.size()]].full()) ++turn;
    Part& part = parts[turns[turn++ % turns.size()]];
    if (with_training && (&part.texts != &split.check || part.full())) {
      std::ranges::copy(input.sequences, std::back_inserter(split.training));
      training_tokens_wanted -= input.length();
    }
    if (part.full()) continue;
    part.tokens += input.length();
    part.texts.examples.push_back(std::move(example));
    part.texts.inputs.push_back(std::move(input));
  }
  if (seen.size() < fewest_texts && !std::ranges::all_of(parts, &Part::full)) {
    throw InputError(
        "compiling needs at least {} different {}, and the data has {}. A few hundred make a good check.",
        fewest_texts, model.config.table ? "windows" : "texts", seen.size());
  }
  return split;
}

}  // namespace

Split split_texts(const models::Model& model, std::vector<data::Example> examples, bool with_training) {
  return split_inputs(model, examples.size(), with_training, [&](int index) {
    data::Example& example = examples[index];
    // Entities are compared as they are served, without the file's word boundaries.
    example.words.clear();
    models::Encoded input = model.encode(example);
    return std::pair(std::move(input), std::move(example));
  });
}

Split split_windows(const models::Model& model, const data::EventLog& log) {
  const std::vector<data::Window> windows = cut_windows(model.config.table->schema, log, log.histories);
  return split_inputs(model, windows.size(), false, [&](int index) {
    return std::pair(encode_window(model.config, log, windows[index]), data::Example{});
  });
}

}  // namespace clary::compile
