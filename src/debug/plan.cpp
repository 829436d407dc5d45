#include "debug/plan.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/unicode.h"
#include "debug/profiler/profiler.h"
#include "debug/rules/catalog.h"

namespace clary::debug {
namespace {

using enum Role;
using Texts = std::map<std::string, std::string>;

std::set<Role> every_role() {
  std::set<Role> roles;
  for (size_t index = 0; index < role_names.size(); ++index) roles.insert(static_cast<Role>(index));
  return roles;
}

std::vector<Collection> built_in_collections() {
  const std::set<Role> layers{relu_input, relu_output, tanh_input, sigmoid_input, activation};
  std::vector<Collection> collections;
  for (auto& [name, roles] : std::map<std::string, std::set<Role>>{{"weights", {weight}},
                                                                   {"biases", {bias}},
                                                                   {"gradients", {gradient}},
                                                                   {"losses", {loss}},
                                                                   {"metrics", {metric}},
                                                                   {"sm_metrics", {metric, loss}},
                                                                   {"inputs", {input}},
                                                                   {"outputs", {label, prediction}},
                                                                   {"labels", {label}},
                                                                   {"predictions", {prediction}},
                                                                   {"layers", layers},
                                                                   {"activations", layers},
                                                                   {"relu_input", {relu_input}},
                                                                   {"relu_output", {relu_output}},
                                                                   {"input_image", {input}},
                                                                   {"input_sequence", {input}},
                                                                   {"default", {}},
                                                                   {"all", every_role()}}) {
    collections.push_back({name, {.roles = std::move(roles)}});
  }
  return collections;
}

// The SDK adds one of these with each of the rules, whose statistics need no whole tensor.
bool is_added_by_the_sdk(const std::string& name, Texts parameters, const std::vector<RuleConfig>& rules) {
  static const Texts rule_of{
      {"gradients", "VanishingGradient"},    {"losses", "LossNotDecreasing"},
      {"weights", "WeightUpdateRatio"},      {"input_image", "CheckInputImages"},
      {"relu_output", "DeadRelu"},           {"relu_input", "PoorWeightInitialization"},
      {"input_sequence", "NLPSequenceRatio"}};
  const std::string pattern = parameters["include_regex"];
  parameters.erase("include_regex");
  const bool is_usual = pattern.empty() || pattern == ".*" + name ||
                        pattern == ".*hybridsequential0_input_0" || pattern == ".*embedding0_input_0";
  return is_usual && parameters == Texts{{"save_interval", "500"}} && rule_of.contains(name) &&
         std::ranges::count(rules, rule_of.at(name), &RuleConfig::rule) > 0;
}

void read_schedule(Parameters& parameters, const std::string& prefix, Schedule& schedule) {
  const auto read = [&](const char* name, int64_t least, int64_t& value) {
    const std::optional<double> given = parameters.number(prefix + name);
    if (given && *given < static_cast<double>(least))
      parameters.fail(prefix + name, fmt::format("must be at least {}", least));
    if (given) value = static_cast<int64_t>(std::min(*given, 1e18));
  };
  read("save_interval", 1, schedule.interval);
  read("start_step", 0, schedule.first);
  read("end_step", 0, schedule.end);
  if (parameters.has(prefix + "save_steps")) schedule.steps.clear();
  for (const std::string& text : parameters.list(prefix + "save_steps")) {
    int64_t step = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), step).ptr != text.data() + text.size())
      parameters.fail(prefix + "save_steps", "must list whole numbers");
    schedule.steps.insert(step);
  }
}

// Over what the collection has already.
void read_saving(Parameters& parameters, Collection& collection) {
  for (size_t mode = 0; mode < mode_names.size(); ++mode) {
    read_schedule(parameters, "", collection.schedules.at(mode));
    read_schedule(parameters, fold_case(mode_names.at(mode)) + ".", collection.schedules.at(mode));
  }
  if (parameters.has("reductions")) collection.reductions.clear();
  for (const std::string& name : parameters.list("reductions")) collection.reductions.emplace_back(name);
  parameters.ignore({"save_histogram", "save_raw_tensor", "save_shape"});
}

std::vector<Needs> needs_of(std::span<const RuleConfig> rules) {
  std::vector<Needs> needs;
  for (const RuleConfig& config : rules) {
    if (is_profiler_rule(config.rule)) continue;
    for (const auto& rule : make_rules(config)) needs.push_back(rule->needs);
  }
  return needs;
}

}  // namespace

Plan::Plan(const Settings& settings, std::span<const RuleConfig> quiet_rules)
    : collections(built_in_collections()),
      needs(needs_of(settings.rules)),
      quiet_needs(needs_of(quiet_rules)) {
  for (const Needs& need : needs) saturation = need.saturation.value_or(saturation);
  Parameters hook("HookParameters", text_map_of(settings.hook.if_contains("HookParameters")));
  Collection usual;
  read_saving(hook, usual);
  const auto save = [&](const std::string& name) -> Collection& {
    auto found = std::ranges::find(collections, name, &Collection::name);
    if (found == collections.end()) found = collections.insert(found, {name});
    *found = {name, found->members, true, usual.schedules, usual.reductions};
    return *found;
  };
  save("losses");
  save("metrics");
  if (hook.flag("save_all")) save("all");
  if (hook.has("include_regex")) save("default").members.add_patterns(hook.text("include_regex"));
  if (hook.text("include_workers", "one") != "one")
    notes.emplace_back("Only the first worker's tensors are saved.");
  hook.ignore({"export_tensorboard", "tensorboard_dir", "dry_run"});
  hook.refuse_others();

  saves_losses_often =
      !hook.has("save_interval") && !hook.has("train.save_interval") && !hook.has("save_steps");
  bool has_own = false;
  const json::value* listed = settings.hook.if_contains("CollectionConfigurations");
  for (const json::value& entry :
       listed != nullptr && listed->is_array() ? listed->get_array() : json::array()) {
    const std::string name =
        json_member<std::string>(entry.as_object(), "CollectionName").value_or("default");
    const Texts given = text_map_of(entry.as_object().if_contains("CollectionParameters"));
    if (is_added_by_the_sdk(name, given, settings.rules)) continue;
    has_own = true;
    saves_losses_often = saves_losses_often && (name != "losses" || given.empty());
    Collection& collection = save(name);
    Parameters parameters("the collection " + name, given);
    read_saving(parameters, collection);
    collection.members.add_patterns(parameters.text("include_regex"));
    parameters.refuse_others();
    if (collection.members.is_empty())
      notes.push_back(fmt::format(
          "The collection {} is not built in and has no include_regex, so it stays empty.", name));
  }
  if (has_own && needs.empty()) saves_losses_often = false;
}

std::vector<std::string> Plan::collections_of(const std::string& name, Role role) const {
  std::vector<std::string> names;
  for (const Collection& collection : collections) {
    if (collection.members.matches(name, role, {})) names.push_back(collection.name);
  }
  return names;
}

std::set<Role> Plan::roles_of(const Selection& selection) const {
  if (!selection.patterns.empty()) return every_role();
  std::set<Role> roles = selection.roles;
  for (const Collection& collection : collections) {
    if (selection.collections.contains(collection.name)) roles.merge(roles_of(collection.members));
  }
  return roles;
}

}  // namespace clary::debug
