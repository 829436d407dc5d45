#pragma once

#include "debug/rules/catalog.h"

namespace clary::debug {

// Runs one configured rule of the debugger's over a run's steps. The first finding ends it.
class Judge {
 public:
  explicit Judge(const RuleConfig& config) : rules_(make_rules(config)) {}

  void observe(const Step& step);
  void observe_silence(double seconds);
  void finish();

  const Verdict& verdict() const { return verdict_; }

 private:
  // What a job wrote may be anything, and a rule that trips on it fails alone.
  template <class Action>
  void for_each_rule(const Action& action);

  std::vector<std::unique_ptr<Rule>> rules_;
  std::optional<int64_t> last_step_;
  Verdict verdict_;
};

}  // namespace clary::debug
