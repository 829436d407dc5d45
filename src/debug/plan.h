#pragma once

#include "debug/mode.h"
#include "debug/selection.h"
#include "debug/settings.h"
#include "debug/summarizer.h"

namespace clary::debug {

// When a collection is saved, by the steps of one mode.
struct Schedule {
  int64_t interval = 500;
  std::set<int64_t> steps;
  int64_t first = 0;
  int64_t end = INT64_MAX;

  bool has(int64_t step) const {
    return steps.contains(step) || (step >= first && step < end && step % interval == 0);
  }
};

struct Collection {
  std::string name;
  Selection members;
  // The user asked for it. Any other only gives its members a name that rules and readers can use.
  bool is_saved = false;
  std::array<Schedule, mode_names.size()> schedules;
  // In place of the values.
  std::vector<Reduction> reductions;
};

// What a rule has to see.
struct Needs {
  // Summarised at a few steps, further and further apart.
  Selection costly;
  // Summarised whenever the losses are.
  Selection cheap;
  bool classes = false;
  bool rows = false;
  bool facts = false;
  std::optional<SaturationLimits> saturation;
};

// What a run captures: the user's collections, and what the rules need.
struct Plan {
  // `quiet_rules` leave nothing in smdebug's files. A fault in the settings is an InputError.
  explicit Plan(const Settings& settings, std::span<const RuleConfig> quiet_rules = {});

  std::vector<std::string> collections_of(const std::string& name, Role role) const;
  // Those that `selection` may match.
  std::set<Role> roles_of(const Selection& selection) const;

  std::vector<Collection> collections;
  std::vector<Needs> needs;
  std::vector<Needs> quiet_needs;
  SaturationLimits saturation;
  // The losses are saved as often as rules see them, because the user chose no steps for them.
  bool saves_losses_often = false;
  // For the job's log.
  std::vector<std::string> notes;
};

}  // namespace clary::debug
