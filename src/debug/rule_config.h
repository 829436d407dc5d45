#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace clary::debug {

// Settings that arrive as strings, in Python's spelling: "None" is as good as absent. It remembers
// which were read, so that the rest can be refused. Every fault is an InputError that starts with `owner`.
class Parameters {
 public:
  Parameters(std::string owner, std::map<std::string, std::string> values)
      : owner_(std::move(owner)), values_(std::move(values)) {}

  bool has(const std::string& name);
  std::string text(const std::string& name, const std::string& usual = "");
  std::optional<double> number(const std::string& name);
  double number(const std::string& name, double usual) { return number(name).value_or(usual); }
  bool flag(const std::string& name, bool usual = false);
  // Separated by commas, with or without brackets and quotes.
  std::vector<std::string> list(const std::string& name);

  void ignore(std::initializer_list<const char*> names) { seen_.insert(names.begin(), names.end()); }
  void refuse_others() const;
  [[noreturn]] void fail(const std::string& name, const std::string& problem) const;

 private:
  std::string owner_;
  std::map<std::string, std::string> values_;
  std::set<std::string> seen_;
};

// One of a job's DebugRuleConfigurations or ProfilerRuleConfigurations.
struct RuleConfig {
  // The user's name for it.
  std::string name;
  // Its rule_to_invoke.
  std::string rule;
  // Without that, and without what only the platform reads, such as action_json.
  std::map<std::string, std::string> parameters;
};

struct Verdict {
  // `not_judged` is for a rule that had nothing to judge, or that does not apply on this machine.
  enum class Status { in_progress, no_issues, issues_found, not_judged };

  Status status = Status::in_progress;
  // What was seen, with the values; or what was missing. Whole sentences.
  std::string details;
  // Of an issue: what to try.
  std::string remedy;
  // Of an issue: the global step.
  int64_t step = 0;

  bool operator==(const Verdict&) const = default;
};

}  // namespace clary::debug
