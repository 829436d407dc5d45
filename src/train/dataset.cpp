#include "train/dataset.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "data/tags.h"
#include "data/values.h"
#include "models/entities.h"

namespace clary::train {
namespace {

// Finds the model's name for what a file calls a label or an entity type.
class NameMatcher {
 public:
  NameMatcher(std::set<std::string> known, const LabelMap& renames, std::string_view source)
      : known_(std::move(known)), renames_(renames), source_(source) {}

  const std::string& operator()(const std::string& given) {
    auto [entry, is_new] = matches_.try_emplace(given);
    if (is_new) entry->second = match(given);
    return entry->second;
  }

 private:
  std::string match(const std::string& given) const {
    const auto rename = std::ranges::find(renames_, data::comparable(given),
                                          [](const auto& entry) { return data::comparable(entry.first); });
    const std::string& name = rename != renames_.end() ? rename->second : given;
    if (known_.contains(name)) return name;
    // LABEL_3 is how transformers spells a label that has no name but 3.
    for (const std::string& spelling : {data::comparable(name), "label_" + name}) {
      const auto found = std::ranges::find(known_, spelling, data::comparable);
      if (found != known_.end()) return *found;
    }
    throw InputError(
        "{}: the label \"{}\" is not among the model's: {}. Labels are matched by name; to rename one, pass "
        "--label-map '{}=NAME'.",
        source_, name, fmt::join(known_, ", "), given);
  }

  std::set<std::string> known_;
  const LabelMap& renames_;
  std::string_view source_;
  std::map<std::string, std::string> matches_;
};

// The index of each tag, by its prefix and type.
class TagIndex {
 public:
  explicit TagIndex(const std::vector<data::Label>& labels) {
    for (size_t index = 0; index < labels.size(); ++index) {
      const data::Tag tag = data::parse_tag(labels[index].name);
      indices_.emplace(std::pair(tag.prefix, tag.type), index);
      types.emplace(tag.prefix == 'O' ? "O" : tag.type);
    }
  }

  // The first of the prefixes that the model's scheme has, or -1, which no loss counts.
  int find(std::string_view prefixes, std::string_view type) const {
    for (const char prefix : prefixes) {
      if (const auto found = indices_.find({prefix, type}); found != indices_.end()) return found->second;
    }
    return -1;
  }

  std::set<std::string> types;

 private:
  std::map<std::pair<char, std::string_view>, int> indices_;
};

// Every token is tagged, since an entity in a script without spaces can start anywhere.
std::vector<int> token_targets(const std::vector<data::Span>& entities, const models::Encoded& input,
                               const TagIndex& tags) {
  std::vector<int> targets(input.tokens.size(), tags.find("O", ""));
  for (const data::Span& entity : entities) {
    const auto [first, end] = models::tokens_in(entity, input.tokens);
    for (int token = first; token < end; ++token) {
      const bool last = token + 1 == end;
      targets[token] = tags.find(token == first ? (last ? "SBI" : "BI") : (last ? "EIB" : "IB"), entity.type);
    }
  }
  return targets;
}

bool splits_a_token(const data::Span& entity, std::span<const text::Token> tokens,
                    const CodePointIndex& text) {
  const auto [first, end] = models::tokens_in(entity, tokens);
  if (first == end) return false;
  const data::Span covered = models::without_outer_space({tokens[first].start, tokens[end - 1].end}, text);
  return covered.start < entity.start || covered.end > entity.end;
}

void add_entity_targets(Dataset& dataset, const models::Config& config, std::string_view source,
                        const LabelMap& renames) {
  const TagIndex tags(config.labels);
  NameMatcher model_name(tags.types, renames, source);
  int64_t inside_tokens = 0;
  for (size_t i = 0; i < dataset.examples.size(); ++i) {
    std::vector<data::Span>& entities = dataset.examples[i].entities;
    const CodePointIndex text(dataset.examples[i].text);
    for (data::Span& entity : entities)
      entity = models::without_outer_space({entity.start, entity.end, model_name(entity.type)}, text);
    std::erase_if(entities,
                  [](const data::Span& entity) { return entity.type == "O" || entity.start == entity.end; });
    inside_tokens += std::ranges::count_if(entities, [&](const data::Span& entity) {
      return splits_a_token(entity, dataset.inputs[i].tokens, text);
    });
    dataset.targets.push_back(token_targets(entities, dataset.inputs[i], tags));
  }
  if (inside_tokens > 0)
    log::warning("{}: {} entities start or end inside a token, so this model cannot find them exactly",
                 source, inside_tokens);
}

void add_label_targets(Dataset& dataset, const std::vector<data::Label>& file_labels,
                       const models::Config& config, std::string_view source, const LabelMap& renames) {
  std::map<std::string, int> indices;
  std::set<std::string> names;
  for (const data::Label& label : config.labels) {
    indices.emplace(label.name, &label - config.labels.data());
    names.insert(label.name);
  }
  NameMatcher model_name(std::move(names), renames, source);
  for (const data::Example& example : dataset.examples)
    dataset.targets.push_back({indices.at(model_name(file_labels[example.label].name))});
}

}  // namespace

data::Annotation annotation_for(models::Task task) {
  return task == models::Task::text_classification ? data::Annotation::labels : data::Annotation::entities;
}

std::vector<data::Label> labels_for(const data::Corpus& corpus) {
  if (corpus.annotation == data::Annotation::labels) return corpus.labels;
  std::set<std::string> types;
  for (const data::Example& example : corpus.examples) {
    for (const data::Span& entity : example.entities) types.insert(entity.type);
  }
  std::vector<data::Label> tags{{"O", R"("O")"}};
  for (const std::string& type : types) {
    for (const std::string& name : {"B-" + type, "I-" + type})
      tags.push_back({name, to_json(json::value(name))});
  }
  return tags;
}

Dataset make_dataset(const models::Model& model, data::Corpus corpus, std::string_view source,
                     const LabelMap& renames) {
  Dataset dataset{std::move(corpus.examples)};
  for (const data::Example& example : dataset.examples) dataset.inputs.push_back(model.encode(example));
  if (model.config.task == models::Task::text_classification) {
    add_label_targets(dataset, corpus.labels, model.config, source, renames);
  } else {
    add_entity_targets(dataset, model.config, source, renames);
  }
  if (const auto cut = std::ranges::count_if(
          dataset.inputs, [](const models::Encoded& input) { return input.truncated > 0; })) {
    log::info("{}: {} of {} texts are cut to {} tokens", source, cut, dataset.inputs.size(),
              model.config.max_length);
  }
  return dataset;
}

data::Corpus hold_out(data::Corpus& corpus, double fraction, uint64_t seed) {
  std::map<std::pair<std::string_view, std::string_view>, bool> is_held;
  std::map<int, double> owed;
  std::vector<bool> held(corpus.examples.size());
  for (const int index : Random(seed).permutation(corpus.examples.size())) {
    const data::Example& example = corpus.examples[index];
    double& label_owed = owed[example.label] += fraction;
    held[index] = is_held
                      .try_emplace({example.text, example.pair ? *example.pair : std::string_view()},
                                   label_owed > 1 - 1e-9)
                      .first->second;
    if (held[index]) label_owed -= 1;
  }
  std::vector<data::Example> all = std::exchange(corpus.examples, {});
  data::Corpus held_out = corpus;
  for (size_t i = 0; i < all.size(); ++i) (held[i] ? held_out : corpus).examples.push_back(std::move(all[i]));
  return held_out;
}

}  // namespace clary::train
