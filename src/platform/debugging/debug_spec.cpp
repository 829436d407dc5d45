#include "platform/debugging/debug_spec.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "debug/plan.h"
#include "debug/profiler/profiler.h"
#include "debug/profiler/timeline.h"
#include "platform/jobs/job_spec.h"

namespace clary::platform {
namespace {

Location output_of(Fields& fields, const JobSpec& job, const std::string& part) {
  Location folder = job.output;
  if (fields.has("S3OutputPath")) {
    folder = folder_of(fields, "S3OutputPath");
    folder.key += job.name + "/";
  }
  return {folder.bucket, folder.key + part + "/"};
}

std::vector<RuleAction> read_actions(std::string text, const std::string& job_name) {
  // The SDK writes a backslash before each quote, and a lone action without its list.
  if (text.find("\\\"name\\\"") != std::string::npos) std::erase(text, '\\');
  const json::object wrapped{
      {"action_json", parse_json(text.starts_with('[') ? text : "[" + text + "]", "action_json")}};
  std::vector<RuleAction> actions;
  for (Fields& fields : Fields(wrapped).objects("action_json", 20)) {
    const std::string name = fields.choice("name", {"stoptraining", "email", "sms"});
    const std::string target = fields.text(name == "stoptraining" ? "training_job_prefix" : "endpoint");
    actions.push_back({name, target.empty() && name == "stoptraining" ? job_name : target});
  }
  return actions;
}

RuleSpec read_rule(Fields& fields, const JobSpec& job) {
  RuleSpec rule{.config = {fields.required_text("RuleConfigurationName", 256), "",
                           fields.text_map("RuleParameters", 100, 2500)},
                .image = fields.text("RuleEvaluatorImage", 255)};
  if (rule.config.name.find('/') != std::string::npos)
    fields.fail("RuleConfigurationName", "must have no slash");
  auto& parameters = rule.config.parameters;
  const auto take = [&](const std::string& name) {
    const auto entry = parameters.extract(name);
    return entry ? entry.mapped() : "";
  };
  rule.config.rule = take("rule_to_invoke");
  if (rule.config.rule.empty()) fields.fail("RuleParameters", "needs rule_to_invoke");
  if (const std::string source = take("source_s3_uri"); !source.empty())
    rule.source = Location::parse(source);
  rule.actions = read_actions(take("action_json"), job.name);
  if (debug::Parameters given(rule.config.rule, parameters);
      !rule.source && given.flag("stop_training_on_fire"))
    rule.actions.push_back({"stoptraining", given.text("training_job_name_prefix", job.name)});
  // The developer guide has had both spellings.
  for (const char* name : {"other_trial", "other_trials"}) {
    if (parameters.contains(name)) parameters["other_trial_0"] = take(name);
  }
  for (std::string name;
       parameters.contains(name = fmt::format("other_trial_{}", rule.other_trials.size()));) {
    // A job's name, which is looked up when the rule starts.
    if (!rule.source && parameters[name].find('/') == std::string::npos) break;
    rule.other_trials.push_back(Location::parse(parameters[name]));
    if (rule.source) parameters.erase(name);
  }
  rule.output = output_of(fields, job, "rule-output/" + rule.config.name);
  fields.ignore({"LocalPath", "InstanceType", "VolumeSizeInGB"});
  fields.refuse_others();
  return rule;
}

}  // namespace

DebugSpec read_debug_spec(Fields& request, const JobSpec& job) {
  Fields hook = request.object("DebugHookConfig");
  Fields profiler = request.object("ProfilerConfig");
  DebugSpec spec{.tensors_output = output_of(hook, job, "debug-output"),
                 .profiler_output = output_of(profiler, job, "profiler-output")};
  spec.local_path = local_path_of(hook, spec.local_path);
  hook.text_map("HookParameters", 20, 256);
  for (Fields& collection : hook.objects("CollectionConfigurations", 20))
    collection.text_map("CollectionParameters", 20, 256);
  hook.refuse_others();
  for (const char* member : {"DebugRuleConfigurations", "ProfilerRuleConfigurations"}) {
    for (Fields& fields : request.objects(member, 20))
      spec.rules.emplace_back(read_rule(fields, job)).is_profilers = *member == 'P';
  }
  const bool is_disabled = profiler.flag("DisableProfiler");
  const bool has_profiler_rule = std::ranges::any_of(
      spec.rules, [](const RuleSpec& rule) { return debug::is_profiler_rule(rule.config.rule); });
  if (!is_disabled && (request.has("ProfilerConfig") || has_profiler_rule)) spec.profiler = profiler.whole();
  spec.captures = !spec.rules.empty() || hook.has("HookParameters") || hook.has("CollectionConfigurations") ||
                  (spec.profiler && profiler.has("ProfilingParameters"));
  if (spec.captures || request.has("DebugHookConfig")) spec.hook = hook.whole();
  return spec;
}

debug::Settings DebugSpec::settings() const {
  debug::Settings settings{.hook = hook.value_or(json::object()), .profiler = profiler};
  for (const RuleSpec& rule : rules) {
    if (!rule.source) settings.rules.push_back(rule.config);
  }
  return settings;
}

std::vector<Location> DebugSpec::outputs() const {
  std::vector<Location> folders;
  if (hook) folders.push_back(tensors_output);
  if (profiler) folders.push_back(profiler_output);
  for (const RuleSpec& rule : rules) folders.push_back(rule.output);
  return folders;
}

std::vector<std::string> check_debug_spec(const DebugSpec& spec) {
  const debug::Settings settings = spec.settings();
  if (settings.profiler) debug::check_profiler_config(*settings.profiler);
  for (const debug::RuleConfig& rule : settings.rules) {
    if (debug::is_profiler_rule(rule.rule)) debug::check_profiler_rule(rule);
  }
  std::set<std::string> names;
  for (const RuleSpec& rule : spec.rules) {
    if (!names.insert(rule.config.name).second)
      throw InputError("two rules are named {}; give one a name of its own", rule.config.name);
  }
  return debug::Plan(settings).notes;
}

std::string evaluation_name(const std::string& job_name, int64_t job_id, const RuleSpec& rule) {
  const std::string unique = to_hex(hash_of(HashKind::md5, fmt::format("{} {}", job_id, rule.config.name)));
  std::string name = rule.config.name;
  std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; });
  return fmt::format("{}-{}-{}", job_name.substr(0, 26), name.substr(0, 26), unique.substr(0, 8));
}

}  // namespace clary::platform
