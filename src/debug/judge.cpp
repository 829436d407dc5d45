#include "debug/judge.h"

#include <algorithm>

namespace clary::debug {

using enum Verdict::Status;

template <class Action>
void Judge::for_each_rule(const Action& action) {
  for (const std::unique_ptr<Rule>& rule : rules_) {
    if (verdict_.status != in_progress) return;
    try {
      action(*rule);
      verdict_ = rule->finding.value_or(verdict_);
    } catch (const std::exception& error) {
      verdict_ = {not_judged, fmt::format("The rule could not read what was captured: {}", error.what())};
    }
  }
}

void Judge::observe(const Step& step) {
  last_step_ = step.global;
  for_each_rule([&](Rule& rule) { rule.observe(step); });
}

void Judge::observe_silence(double seconds) {
  for_each_rule([&](Rule& rule) { rule.observe_silence(seconds, last_step_.value_or(0)); });
}

void Judge::finish() {
  for_each_rule([&](Rule& rule) { rule.finish(last_step_.value_or(0)); });
  if (verdict_.status != in_progress) return;
  const auto judged = std::ranges::count_if(rules_, [](const auto& rule) { return rule->has_judged; });
  if (judged > 0) {
    verdict_ = {
        no_issues,
        fmt::format("Nothing was found up to step {}{}.", last_step_.value_or(0),
                    rules_.size() > 1 ? fmt::format(", by the {} of {} checks that had something to judge",
                                                    judged, rules_.size())
                                      : "")};
  } else {
    verdict_ = {not_judged,
                fmt::format("There was nothing to judge: {}.",
                            last_step_ ? rules_[0]->lack
                                       : "no training step of PyTorch, Keras or the engine was captured")};
  }
}

}  // namespace clary::debug
