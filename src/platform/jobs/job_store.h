#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/time.h"
#include "platform/database.h"
#include "platform/identity.h"
#include "platform/listing.h"
#include "platform/tags.h"

namespace clary::platform {

namespace status {
inline constexpr std::string_view in_progress = "InProgress";
inline constexpr std::string_view stopping = "Stopping";
inline constexpr std::string_view completed = "Completed";
inline constexpr std::string_view failed = "Failed";
inline constexpr std::string_view stopped = "Stopped";
}  // namespace status

struct JobSummary : Listed {
  Kind kind;
  std::string secondary_status;
  // A supervisor has taken it up.
  bool claimed = false;
  // 0 until they happen.
  Milliseconds started = 0;
  Milliseconds ended = 0;
};

struct Job : JobSummary {
  json::object request;
  std::string failure_reason;
  // What it ran on, as JSON; empty until that is known.
  std::string environment;
  Keys keys;
};

struct Transition {
  std::string status;
  std::string message;
  Milliseconds time = 0;
};

struct MetricValue {
  double value = 0;
  Milliseconds time = 0;
};

struct Outcome {
  std::string_view status;
  std::string secondary_status;
  // Of a failure, its reason.
  std::string message;
};

// The state of jobs of every kind. A job that has ended never changes again. Refusals are ServiceErrors.
class JobStore {
 public:
  explicit JobStore(Database& database) : database_(database) {}

  int64_t create(const Kind& kind, const std::string& name, const json::object& request, const Tags& tags);
  Job get(const Kind& kind, const std::string& name);
  std::vector<Transition> transitions(int64_t id);
  std::map<std::string, MetricValue> final_metrics(int64_t id);
  // By name, the rules that have ended.
  std::map<std::string, Transition> rule_outcomes(int64_t id);
  std::vector<JobSummary> list(const ListQuery& query);
  // Those that have not ended, oldest first.
  std::vector<JobSummary> active();
  std::optional<std::string> secret_of_running(const std::string& access_key);

  // One that no supervisor has claimed stops at once.
  void request_stop(const Kind& kind, const std::string& name, const std::string& message = "");
  bool stop_requested(int64_t id);
  void remove(const JobSummary& job);

  // For the supervisor. `claim` succeeds once for each job.
  bool claim(int64_t id);
  void enter(int64_t id, std::string_view secondary_status, std::string_view message);
  void mark_started(int64_t id, const json::object& environment);
  void set_final_metrics(int64_t id, const std::map<std::string, MetricValue>& values);
  void end_rule(int64_t id, const std::string& name, std::string_view rule_status, std::string_view details);
  void finish(int64_t id, const Outcome& outcome);

 private:
  void add_transition(int64_t id, std::string_view secondary_status, std::string_view message);
  void record_outcome(int64_t id, const Outcome& outcome);

  Database& database_;
};

}  // namespace clary::platform
