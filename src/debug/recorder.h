#pragma once

#include <functional>

#include "debug/leak_counter.h"
#include "debug/plan.h"
#include "debug/trial_writer.h"

namespace clary::debug {

// Takes what a training run offers, step by step, and keeps what the plan asks for.
class Recorder {
 public:
  // Writes nothing if the settings name no folder. `on_step` may be empty.
  Recorder(const Settings& settings, Plan plan, std::function<void(const Step&)> on_step);

  // Whether any rule has this need.
  bool needs(bool Needs::* need) const;

  // Ends the step before. Returns the new one's number in its mode.
  int64_t begin_step(Mode mode);
  // Those of the tensors that may be wanted in this step.
  const std::set<Role>& wanted_roles() const { return wanted_roles_; }
  bool wants(const std::string& name, Role role) const;

  void add_tensor(const std::string& name, Role role, const TensorView& tensor);
  void add_loss(const std::string& name, double value, double weight);
  void add_classes(std::span<const int64_t> labels, std::span<const int64_t> predictions);
  void add_rows(std::span<const uint64_t> fingerprints);
  void set_fact(const std::string& name, json::value value);
  void finish();

 private:
  // What has been gathered in one mode since it was last saved.
  struct Tally {
    int64_t next_step = 0;
    std::map<std::string, LossWindow> losses;
    std::map<std::string, double> last_losses;
    Confusion confusion;
  };
  struct Use {
    bool is_summarized = false;
    bool is_whole = false;
    std::set<Reduction> reductions;
  };

  Tally& tally(Mode mode) { return tallies_.at(static_cast<size_t>(mode)); }
  bool is_due(const Collection& collection) const;
  Use use_of(const std::string& name, Role role, const std::vector<std::string>& collections) const;
  void end_step(bool ends_stretch, bool is_last);
  void hand_over_tally(bool is_last);

  Plan plan_;
  std::function<void(const Step&)> on_step_;
  std::optional<TrialWriter> writer_;
  Summarizer summarizer_;
  LeakCounter leaks_;
  std::array<Tally, mode_names.size()> tallies_;
  json::object facts_;
  bool has_new_facts_ = false;

  int64_t next_step_ = 0;
  // By this process, which is what the rules' schedules count.
  int64_t training_steps_ = 0;
  int64_t next_cheap_ = 0;
  int64_t next_costly_ = 0;
  int64_t last_evaluation_ = -1;
  int alarms_ = 0;

  bool is_open_ = false;
  bool is_cheap_due_ = false;
  bool is_costly_due_ = false;
  std::set<Role> wanted_roles_;
  Step step_;
  std::map<std::string, LossWindow> step_losses_;
  std::set<std::string> step_names_;
};

}  // namespace clary::debug
