#include "debug/trial_reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "debug/event_file.h"
#include "debug/trial_writer.h"

namespace clary::debug {
namespace {

std::set<fs::path> json_files_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, absent)) {
    if (entry.path().extension() == ".json" && entry.is_regular_file()) files.insert(entry);
  }
  return files;
}

template <class Read>
std::optional<Step> unless_damaged(const fs::path& file, const Read& read) {
  try {
    return read();
  } catch (const std::exception& error) {
    log::warning("passing over {}: {}", file.filename().string(), error.what());
    return std::nullopt;
  }
}

Role role_implied_by(const std::string& name, const std::vector<std::string>& collections) {
  const auto is_in = [&](const char* collection) { return std::ranges::count(collections, collection) > 0; };
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  if (is_in("gradients")) return Role::gradient;
  if (is_in("losses")) return Role::loss;
  if (is_in("weights") || is_in("biases")) return is_in("biases") ? Role::bias : Role::weight;
  if (is_in("metrics")) return Role::metric;
  if (has("relu")) return has("input") ? Role::relu_input : Role::relu_output;
  if (has("input") && (has("tanh") || has("sigmoid")))
    return has("tanh") ? Role::tanh_input : Role::sigmoid_input;
  if (has("labels") || has("predictions")) return has("labels") ? Role::label : Role::prediction;
  return is_in("inputs") || is_in("input_image") || is_in("input_sequence") ? Role::input : Role::activation;
}

}  // namespace

void TrialReader::read_new_steps(const OnStep& on_step, bool has_ended) {
  for (fs::path file; fs::is_regular_file(file = summary_file(folder_, summaries_)); ++summaries_) {
    if (const auto step = unless_damaged(file, [&] { return parse_step(read_json_object(file)); }))
      on_step(*step);
  }
  // Clary's writer holds this from before its first index.
  if (summaries_ > 0 || fs::exists(folder_ / capture_lock_name)) return;
  for (const fs::path& file : json_files_in(folder_ / "index")) {
    // Files of one step differ only in their worker.
    if (!indexes_read_.insert(file.filename().string().substr(0, 12)).second) continue;
    if (std::optional<Step> step = unless_damaged(file, [&] { return read_index(file); }))
      pass_on(std::move(*step), on_step);
  }
  if (has_ended && evaluation_) on_step(std::exchange(evaluation_, {}).value());
}

void TrialReader::read_collections() {
  const std::set<fs::path> files = json_files_in(folder_ / "collections");
  if (files.empty()) return;
  const json::object stored = read_json_object(*files.begin());
  for (const auto& [name, entry] : stored.at("collections").as_object()) {
    Collection& collection = collections_.emplace_back(Collection{std::string(name)});
    for (const json::value& tensor : entry.at("tensor_names").as_array())
      collection.members.names.emplace(tensor.as_string());
    const json::array* patterns = entry.at("include_regex").if_array();
    for (const json::value& pattern : patterns != nullptr ? *patterns : json::array())
      collection.members.patterns.emplace_back(std::string(pattern.as_string()));
  }
}

Step TrialReader::read_index(const fs::path& file) {
  if (collections_.empty()) read_collections();
  const json::object index = read_json_object(file);
  const json::value& meta = index.at("meta");
  Step step{std::stoll(file.filename()), mode_named(meta.at("mode").as_string()),
            meta.at("mode_step").to_number<int64_t>()};
  if (!index.contains("tensor_payload") || index.at("tensor_payload").as_array().empty()) return step;
  const fs::path events = fs::path(meta.at("event_file_name").as_string().c_str()).lexically_normal();
  if (*events.begin() != "events") throw InputError("its tensors are outside the folder");
  const MappedFile records(folder_ / events);
  for (const json::value& entry : index.at("tensor_payload").as_array()) {
    const std::string name(entry.at("tensorname").as_string());
    if (name.starts_with("smdebug/reductions/")) continue;
    const TensorView tensor = read_tensor_record(records.bytes().substr(
        entry.at("start_idx").to_number<size_t>(), entry.at("length").to_number<size_t>()));
    std::vector<std::string> collections;
    for (const Collection& collection : collections_) {
      if (collection.members.matches(name, Role::activation, {})) collections.push_back(collection.name);
    }
    Summary& summary =
        step.tensors.emplace_back(summarizer_.summarize(name, role_implied_by(name, collections), tensor));
    summary.collections = std::move(collections);
    if (summary.role != Role::loss || summary.count != 1) continue;
    const auto [last, is_first] = last_losses_.try_emplace({step.mode, name});
    step.losses[name].add(tensor.at(0), 1, is_first ? std::nullopt : std::optional(last->second));
    last->second = tensor.at(0);
  }
  return step;
}

void TrialReader::pass_on(Step step, const OnStep& on_step) {
  if (step.mode == Mode::eval) {
    if (!evaluation_) evaluation_ = Step{step.global, step.mode, step.mode_step};
    for (const auto& [name, window] : std::exchange(step.losses, {})) evaluation_->losses[name].add(window);
  } else if (evaluation_) {
    on_step(std::exchange(evaluation_, {}).value());
  }
  on_step(step);
}

}  // namespace clary::debug
