#pragma once

#include <functional>
#include <set>

#include "debug/plan.h"
#include "debug/summarizer.h"

namespace clary::debug {

// Follows a debug-output folder as it grows: Clary's summaries or, where a script used smdebug's own
// hook, the first worker's tensors.
class TrialReader {
 public:
  using OnStep = std::function<void(const Step&)>;

  explicit TrialReader(fs::path folder, SaturationLimits limits = {})
      : folder_(std::move(folder)), summarizer_(std::move(limits)) {}

  // A damaged file is passed over with a warning.
  void read_new_steps(const OnStep& on_step, bool has_ended);

 private:
  void read_collections();
  Step read_index(const fs::path& file);
  void pass_on(Step step, const OnStep& on_step);

  fs::path folder_;
  int64_t summaries_ = 0;

  Summarizer summarizer_;
  std::vector<Collection> collections_;
  std::set<fs::path> indexes_read_;
  std::map<std::pair<Mode, std::string>, double> last_losses_;
  // The losses of an evaluation, until it is seen to have ended.
  std::optional<Step> evaluation_;
};

}  // namespace clary::debug
