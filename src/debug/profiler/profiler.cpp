#include "debug/profiler/profiler.h"

#include <algorithm>

#include "base/error.h"
#include "base/unicode.h"
#include "debug/profiler/profile_reader.h"
#include "debug/profiler/profiler_rule.h"
#include "debug/profiler/python_dict.h"
#include "debug/profiler/report.h"

namespace clary::debug {

using namespace profiling;

namespace {

using Rules = std::vector<std::unique_ptr<ProfilerRule>>;

const RuleMakers& rule_makers() {
  static const RuleMakers makers = [] {
    RuleMakers all = system_rules();
    all.merge(step_rules());
    return all;
  }();
  return makers;
}

std::unique_ptr<ProfilerRule> rule_for(const RuleConfig& config) {
  const auto maker = rule_makers().find(config.rule);
  if (maker == rule_makers().end()) throw InputError("{} is not a profiler rule", config.rule);
  RuleSettings settings(config);
  std::unique_ptr<ProfilerRule> rule = maker->second(settings);
  settings.parameters.refuse_others();
  rule->name = config.rule;
  rule->parameters = std::move(settings.in_force);
  return rule;
}

// Every rule, with a ProfilerReport's overrides. One that has none is set as in `others`.
Rules report_rules(const RuleConfig& report, const std::vector<RuleConfig>& others) {
  std::map<std::string, std::string> overrides = report.parameters;
  if (const auto nested = overrides.extract("custom_rule_parameters"); nested && nested.mapped() != "None")
    overrides.merge(parse_python_dict(nested.mapped(), "ProfilerReport: custom_rule_parameters"));
  overrides.erase("opt_out_telemetry");
  Rules rules;
  for (const auto& entry : rule_makers()) {
    RuleConfig config{.rule = entry.first};
    const std::string prefix = fold_case(config.rule) + "_";
    std::erase_if(overrides, [&](const auto& item) {
      const std::string key = fold_case(item.first);
      if (key.starts_with(prefix)) config.parameters[key.substr(prefix.size())] = item.second;
      return key.starts_with(prefix);
    });
    const auto other = std::ranges::find(others, config.rule, &RuleConfig::rule);
    rules.push_back(rule_for(config.parameters.empty() && other != others.end() ? *other : config));
  }
  if (!overrides.empty())
    throw InputError(
        "ProfilerReport: {} is not a rule and one of its parameters, as CPUBottleneck_threshold is",
        overrides.begin()->first);
  return rules;
}

Verdict report_verdict(const Rules& rules) {
  Verdict all = not_judged("No system metrics or steps were recorded.");
  int passes = 0;
  for (const auto& rule : rules) {
    const Verdict& one = rule->verdict;
    passes += one.status == Verdict::Status::no_issues ? 1 : 0;
    if (one.status != Verdict::Status::issues_found) continue;
    if (all.status != one.status) all = {.status = one.status, .step = one.step};
    const char* space = all.details.empty() ? "" : " ";
    all.details += fmt::format("{}{}: {}", space, rule->name, one.details);
    all.remedy += space + one.remedy;
  }
  if (all.status == Verdict::Status::issues_found || passes == 0) return all;
  return passed(
      fmt::format("{} of its {} rules could be judged, and none found an issue.", passes, rules.size()));
}

json::object rule_report(const ProfilerRule& rule) {
  constexpr std::array statuses{"InProgress", "NoIssuesFound", "IssuesFound", "NotJudged"};
  std::string parameters;
  for (const auto& [name, value] : rule.parameters) parameters += fmt::format("{}:{}\n", name, value);
  return {{"RuleTriggered", rule.violations > 0 ? 1 : 0},
          {"Violations", rule.violations},
          {"Details", json::object{{"Status", statuses.at(static_cast<size_t>(rule.verdict.status))},
                                   {"Finding", rule.verdict.details},
                                   {"Remedy", rule.verdict.remedy}}},
          {"Datapoints", rule.datapoints},
          {"RuleParameters", parameters},
          {"Version", 1}};
}

}  // namespace

bool is_profiler_rule(std::string_view rule) { return rule == report_rule || rule_makers().contains(rule); }

void check_profiler_rule(const RuleConfig& config) {
  if (config.rule == report_rule)
    report_rules(config, {});
  else
    rule_for(config);
}

class Profiler::State {
 public:
  // The rules behind one RuleConfig.
  struct Group {
    bool is_report = false;
    Rules rules;
  };

  State(const fs::path& system_folder, const fs::path& framework_folder,
        const std::vector<RuleConfig>& configs)
      : reader(system_folder, framework_folder,
               {[this](const std::string& host, const Sample& sample) { show(host, sample); },
                [this](const Step& step) { show(step); }}),
        config_count(configs.size()) {
    for (const RuleConfig& config : configs) {
      Group& group = groups.emplace_back(Group{config.rule == report_rule});
      if (group.is_report)
        group.rules = report_rules(config, configs);
      else
        group.rules.push_back(rule_for(config));
    }
    if (std::ranges::none_of(groups, &Group::is_report)) groups.push_back({true, report_rules({}, configs)});
  }

  template <class... Args>
  void show(const Args&... args) {
    for (const Group& group : groups) {
      for (const auto& rule : group.rules) rule->add(reader.profile(), args...);
    }
  }

  const Rules& reported_rules() const { return std::ranges::find_if(groups, &Group::is_report)->rules; }

  ProfileReader reader;
  size_t config_count;
  std::vector<Group> groups;
  bool has_ended = false;
};

Profiler::Profiler(const fs::path& system_folder, const fs::path& framework_folder,
                   const std::vector<RuleConfig>& rules)
    : state_(std::make_unique<State>(system_folder, framework_folder, rules)) {}

Profiler::~Profiler() = default;

void Profiler::update(bool has_ended) {
  state_->reader.read();
  state_->has_ended = has_ended;
  for (const State::Group& group : state_->groups) {
    for (const auto& rule : group.rules) rule->update(state_->reader.profile(), has_ended);
  }
}

std::vector<Verdict> Profiler::verdicts() const {
  std::vector<Verdict> verdicts(state_->config_count);
  for (size_t index = 0; index < verdicts.size(); ++index) {
    const State::Group& group = state_->groups[index];
    if (!group.is_report)
      verdicts[index] = group.rules.front()->verdict;
    else if (state_->has_ended)
      verdicts[index] = report_verdict(group.rules);
  }
  return verdicts;
}

std::string Profiler::report_page(const RunSummary& run) const {
  std::vector<std::pair<std::string, Verdict>> verdicts;
  for (const auto& rule : state_->reported_rules()) verdicts.emplace_back(rule->name, rule->verdict);
  return render_report(run, state_->reader.profile(), std::move(verdicts));
}

void Profiler::write_report(const fs::path& folder, const RunSummary& run) const {
  fs::create_directories(folder / "profiler-reports");
  for (const auto& rule : state_->reported_rules())
    update_file(folder / "profiler-reports" / (rule->name + ".json"), to_indented_json(rule_report(*rule)));
  update_file(folder / "profiler-report.html", report_page(run));
}

}  // namespace clary::debug
