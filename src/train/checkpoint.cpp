#include "train/checkpoint.h"

#include <fmt/format.h>

#include <charconv>

#include "base/error.h"
#include "models/safetensors.h"

namespace clary::train {
namespace {

constexpr std::string_view format_version = "1";

template <class State, class Visit>
void for_each_field(State& state, const Visit& visit) {
  visit("step", state.step);
  visit("epoch_loss", state.epoch_loss);
  visit("epoch_targets", state.epoch_targets);
  visit("best_step", state.best_step);
  visit("best_score", state.best_score);
  visit("best_loss", state.best_loss);
  visit("lowest_loss", state.lowest_loss);
  visit("stale_epochs", state.stale_epochs);
}

std::vector<models::NamedTensor> tensors_of(const nn::AdamW& optimizer, bool with_moments) {
  std::vector<models::NamedTensor> tensors;
  int index = 0;
  for (const nn::AdamW::Parameter& parameter : optimizer.parameters()) {
    const models::Shape shape{parameter.value.rows, parameter.value.cols};
    tensors.push_back({fmt::format("{}.value", index), shape, parameter.value});
    if (with_moments) {
      tensors.push_back({fmt::format("{}.mean", index), shape, parameter.mean});
      tensors.push_back({fmt::format("{}.variance", index), shape, parameter.variance});
    }
    ++index;
  }
  return tensors;
}

void read_tensors(const models::SafetensorsReader& reader, const std::vector<models::NamedTensor>& tensors) {
  for (const auto& [name, shape, values] : tensors) {
    if (!reader.entries().contains(name) || reader.entries().at(name).shape != shape) {
      throw InputError("the checkpoint lacks the tensor {}; start again with --overwrite", name);
    }
    reader.read(name, values);
  }
}

}  // namespace

fs::path Checkpoints::best_file(const RunState& state) const {
  return folder_ / fmt::format("best-{}.safetensors", state.best_step);
}

bool Checkpoints::is_own() const {
  try {
    return models::Metadata(models::SafetensorsReader({state_file()}).metadata())["run"] == run_id_;
  } catch (const InputError&) {
    return false;
  }
}

std::optional<RunState> Checkpoints::restore(const nn::AdamW& optimizer) const {
  if (!fs::exists(state_file())) return std::nullopt;
  const models::SafetensorsReader reader({state_file()});
  models::Metadata fields = reader.metadata();
  if (fields["version"] != format_version)
    throw InputError("{} was written by a newer Clary; upgrade to resume it", folder_.string());
  if (fields["run"] != run_id_) {
    throw InputError(
        "{} holds an unfinished run with other options, data or starting weights. Repeat its command to "
        "resume it, or discard it with --overwrite.",
        folder_.string());
  }
  RunState state;
  for_each_field(state, [&](const char* name, auto& value) {
    const std::string& text = fields[name];
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
      throw InputError("{} has no valid {}; start again with --overwrite", state_file().string(), name);
    }
  });
  read_tensors(reader, tensors_of(optimizer, true));
  remove_all_but(state);
  return state;
}

void Checkpoints::save(const RunState& state, const nn::AdamW& optimizer) const {
  fs::create_directories(folder_);
  models::Metadata fields{{"version", std::string(format_version)}, {"run", run_id_}};
  try {
    if (state.best_step == state.step)
      write_safetensors(best_file(state), tensors_of(optimizer, false), fields);
    for_each_field(state, [&](const char* name, auto value) { fields[name] = fmt::to_string(value); });
    write_safetensors(state_file(), tensors_of(optimizer, true), fields);
  } catch (const Error&) {
    if (!fs::exists(state_file())) remove();
    throw;
  }
  remove_all_but(state);
}

void Checkpoints::restore_best(const RunState& state, const nn::AdamW& optimizer) const {
  read_tensors(models::SafetensorsReader({best_file(state)}), tensors_of(optimizer, false));
}

void Checkpoints::remove() const {
  // The state goes first, so that it never names a file that is gone.
  fs::remove(state_file());
  fs::remove_all(folder_);
}

void Checkpoints::remove_all_but(const RunState& state) const {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (entry.path() != state_file() && entry.path() != best_file(state)) fs::remove(entry.path());
  }
}

}  // namespace clary::train
