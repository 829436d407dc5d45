#include <algorithm>

#include "api/sagemaker/operations.h"
#include "base/unicode.h"
#include "platform/jobs/lifecycle.h"

namespace clary::api {
namespace {

using namespace platform;

json::object summarize_job(const Call& call, const JobSummary& job) {
  Listed shown = job;
  if (job.kind == kinds::compilation_job) std::ranges::transform(shown.status, shown.status.begin(), toupper);
  json::object summary = summarize(call, job.kind, shown);
  summary["SecondaryStatus"] = job.secondary_status;
  if (job.started != 0) summary[job.kind.time_member("Start")] = call.timestamp(job.started);
  if (job.ended != 0) summary[job.kind.time_member("End")] = call.timestamp(job.ended);
  return summary;
}

json::array describe_transitions(const Call& call, const Job& job) {
  json::array described;
  for (const Transition& transition : call.platform.jobs.transitions(job.id)) {
    const json::value time = call.timestamp(transition.time);
    if (!described.empty()) described.back().as_object()["EndTime"] = time;
    described.emplace_back(json::object{
        {"Status", transition.status}, {"StatusMessage", transition.message}, {"StartTime", time}});
  }
  if (job.ended != 0) described.back().as_object()["EndTime"] = described.back().at("StartTime");
  return described;
}

void add_rule_statuses(const Call& call, const Job& job, const DebugSpec& spec, json::object& description) {
  description["ProfilingStatus"] = spec.profiler ? "Enabled" : "Disabled";
  if (spec.rules.empty()) return;
  const std::map<std::string, Transition> outcomes = call.platform.jobs.rule_outcomes(job.id);
  const Transition unfinished =
      job.ended == 0 ? Transition{"InProgress", "", job.created}
                     : Transition{"Stopped", "The job ended before the rule could judge it.", job.ended};
  for (const RuleSpec& rule : spec.rules) {
    const Transition& outcome =
        outcomes.contains(rule.config.name) ? outcomes.at(rule.config.name) : unfinished;
    json::object status{{"RuleConfigurationName", rule.config.name},
                        {"RuleEvaluationJobArn",
                         Kind{"processing-job"}.arn(fold_case(evaluation_name(job.name, job.id, rule)))},
                        {"RuleEvaluationStatus", outcome.status},
                        {"LastModifiedTime", call.timestamp(outcome.time)}};
    if (!outcome.message.empty()) status["StatusDetails"] = outcome.message;
    description
        .emplace(rule.is_profilers ? "ProfilerRuleEvaluationStatuses" : "DebugRuleEvaluationStatuses",
                 json::array())
        .first->value()
        .as_array()
        .emplace_back(std::move(status));
  }
}

void add_training_details(const Call& call, const Job& job, const JobSpec& spec, json::object& description) {
  // The SDK reads these without looking whether they are there.
  description.at("OutputDataConfig").as_object().emplace("KmsKeyId", "");
  description.at("ResourceConfig").as_object().emplace("InstanceCount", spec.instance_count);
  description.emplace("HyperParameters", json::object());
  if (!description["StoppingCondition"].is_object()) description["StoppingCondition"].emplace_object();
  description["StoppingCondition"].as_object().emplace("MaxRuntimeInSeconds", spec.max_seconds);
  if (job.started != 0) {
    // At least 1, because the SDK divides by it.
    const int64_t seconds =
        std::max<int64_t>(1, ((job.ended != 0 ? job.ended : now_in_milliseconds()) - job.started) / 1000);
    description["TrainingTimeInSeconds"] = description["BillableTimeInSeconds"] = seconds;
  }
  add_rule_statuses(call, job, spec.debugging, description);
  json::array& metrics = description["FinalMetricDataList"].emplace_array();
  for (const auto& [name, last] : call.platform.jobs.final_metrics(job.id)) {
    metrics.emplace_back(
        json::object{{"MetricName", name}, {"Value", last.value}, {"Timestamp", call.timestamp(last.time)}});
  }
}

json::object describe_job(const Call& call, const Kind& kind) {
  Job job = call.platform.jobs.get(kind, name_in(call, kind));
  const JobSpec spec = parse_job_spec(kind, job.request);
  json::object description = summarize_job(call, job);
  job.request.erase(stored_model_member);
  for (auto& [name, value] : job.request) description.emplace(name, std::move(value));
  description["SecondaryStatusTransitions"] = describe_transitions(call, job);
  if (!job.failure_reason.empty()) description["FailureReason"] = job.failure_reason;
  if (job.started != 0) description["ClaryEnvironment"] = parse_json(job.environment, "a stored environment");
  if (!spec.transform)
    description["ModelArtifacts"] = json::object{{"S3ModelArtifacts", spec.model_artifacts().uri()}};
  if (kind == kinds::training_job) add_training_details(call, job, spec, description);
  if (kind == kinds::compilation_job) {
    description["InferenceImage"] = spec.image;
    description.emplace("FailureReason", "");
  }
  return description;
}

json::object list_jobs(const Call& call, const Kind& kind) {
  const ListQuery query = read_list_query(call, kind,
                                          {status::in_progress, status::completed, status::failed,
                                           status::stopping, status::stopped, "Starting", "Deleting"});
  return page_of(call.platform.jobs.list(query), query, kind.member("Summaries"),
                 [&](const JobSummary& job) { return summarize_job(call, job); });
}

}  // namespace

void add_job_operations(Service& service, const std::function<void()>& on_change) {
  for (const Kind& kind : kinds::jobs) {
    const std::string name(kind.api_name);
    service.operations["Create" + name] = [kind, on_change](const Call& call) {
      const std::string arn = create_job(call.platform, kind, call.input);
      on_change();
      return json::object{{kind.member("Arn"), arn}};
    };
    service.operations["Stop" + name] = [kind, on_change](const Call& call) {
      call.platform.jobs.request_stop(kind, name_in(call, kind));
      on_change();
      return json::object();
    };
    service.operations["Delete" + name] = [kind](const Call& call) {
      delete_job(call.platform, kind, name_in(call, kind), Fields(call.input).flag("ClaryDeleteArtifacts"));
      return json::object();
    };
    service.operations["Describe" + name] = [kind](const Call& call) { return describe_job(call, kind); };
    service.operations["List" + name + "s"] = [kind](const Call& call) { return list_jobs(call, kind); };
  }
}

}  // namespace clary::api
