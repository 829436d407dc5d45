#include <algorithm>
#include <charconv>
#include <span>

#include "api/service.h"
#include "base/error.h"
#include "platform/jobs/lifecycle.h"

namespace clary::api {
namespace {

using namespace platform;

std::string job_name_of(const Call& call) { return Fields(call.input).required_text("TrainingJobName", 63); }

json::object summarize(const Call& call, const JobSummary& job) {
  json::object summary{{"TrainingJobName", job.name},
                       {"TrainingJobArn", job_arn(job.name)},
                       {"TrainingJobStatus", job.status},
                       {"SecondaryStatus", job.secondary_status},
                       {"CreationTime", call.timestamp(job.created)},
                       {"LastModifiedTime", call.timestamp(job.modified)}};
  if (job.ended != 0) summary["TrainingEndTime"] = call.timestamp(job.ended);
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

json::object describe_training_job(const Call& call) {
  Job job = call.platform.jobs.get(job_name_of(call));
  const JobSpec spec = parse_job_spec(job.request);
  json::object description = summarize(call, job);
  for (auto& [name, value] : job.request) description.emplace(name, std::move(value));
  // The SDK reads these without looking whether they are there.
  description.at("OutputDataConfig").as_object().emplace("KmsKeyId", "");
  description.at("ResourceConfig").as_object().emplace("InstanceCount", spec.instance_count);
  description.emplace("HyperParameters", json::object());
  if (!description["StoppingCondition"].is_object()) description["StoppingCondition"].emplace_object();
  description["StoppingCondition"].as_object().emplace("MaxRuntimeInSeconds", spec.max_seconds);

  description["ModelArtifacts"] = json::object{{"S3ModelArtifacts", spec.model_artifacts().uri()}};
  description["SecondaryStatusTransitions"] = describe_transitions(call, job);
  if (!job.failure_reason.empty()) description["FailureReason"] = job.failure_reason;
  if (job.started != 0) {
    description["TrainingStartTime"] = call.timestamp(job.started);
    // At least 1, because the SDK divides by it.
    const int64_t seconds =
        std::max<int64_t>(1, ((job.ended != 0 ? job.ended : now_in_milliseconds()) - job.started) / 1000);
    description["TrainingTimeInSeconds"] = description["BillableTimeInSeconds"] = seconds;
    description["ClaryEnvironment"] = parse_json(job.environment, "a stored environment");
  }
  json::array& metrics = description["FinalMetricDataList"].emplace_array();
  for (const auto& [name, last] : call.platform.jobs.final_metrics(job.id)) {
    metrics.emplace_back(
        json::object{{"MetricName", name}, {"Value", last.value}, {"Timestamp", call.timestamp(last.time)}});
  }
  return description;
}

// A page's token holds its last job's sort keys, which stay meaningful if that job is deleted.
std::string token_of(const JobSummary& job) {
  return fmt::format("{}/{}/{}", job.created, job.status, job.name);
}

JobSummary parse_token(const std::string& token) {
  JobSummary job;
  const size_t first = token.find('/');
  const size_t second = token.rfind('/');
  if (first == second ||
      std::from_chars(token.data(), token.data() + first, job.created).ptr != token.data() + first)
    throw InputError("NextToken is not valid");
  job.status = token.substr(first + 1, second - first - 1);
  job.name = token.substr(second + 1);
  return job;
}

json::object list_training_jobs(const Call& call) {
  Fields request(call.input);
  const std::string order = request.choice("SortBy", {"CreationTime", "Name", "Status"});
  const auto limit = static_cast<int>(request.integer("MaxResults", 1, 100).value_or(10));
  JobQuery query{
      .order = order == "Name"     ? JobQuery::Order::name
               : order == "Status" ? JobQuery::Order::status
                                   : JobQuery::Order::creation,
      .descending = request.choice("SortOrder", {"Descending", "Ascending"}) == "Descending",
      .status = request.has("StatusEquals")
                    ? request.choice("StatusEquals", {status::in_progress, status::completed, status::failed,
                                                      status::stopping, status::stopped, "Deleting"})
                    : "",
      .name_contains = request.text("NameContains"),
      .created_after = request.timestamp("CreationTimeAfter").value_or(0),
      .created_before = request.timestamp("CreationTimeBefore").value_or(INT64_MAX),
      .modified_after = request.timestamp("LastModifiedTimeAfter").value_or(0),
      .modified_before = request.timestamp("LastModifiedTimeBefore").value_or(INT64_MAX),
      .limit = limit + 1};
  if (request.has("NextToken")) query.after = parse_token(request.text("NextToken"));
  request.refuse_others();
  const std::vector<JobSummary> jobs = call.platform.jobs.list(query);
  json::object page;
  if (std::ssize(jobs) > limit) page["NextToken"] = token_of(jobs[limit - 1]);
  json::array& summaries = page["TrainingJobSummaries"].emplace_array();
  for (const JobSummary& job : std::span(jobs).first(std::min<size_t>(jobs.size(), limit)))
    summaries.emplace_back(summarize(call, job));
  return page;
}

// The resource's ARN as it is stored, whatever region and account the caller wrote.
std::string tagged_resource(const Call& call) {
  const std::string arn = Fields(call.input).required_text("ResourceArn", 256);
  constexpr std::string_view kind = ":training-job/";
  const size_t position = arn.find(kind);
  if (position == std::string::npos) throw InputError("Could not find {}: only training jobs have tags", arn);
  return job_arn(call.platform.jobs.get(arn.substr(position + kind.size())).name);
}

json::object describe_tags(const Tags& tags) {
  json::array described;
  for (const auto& [key, value] : tags) described.emplace_back(json::object{{"Key", key}, {"Value", value}});
  return {{"Tags", described}};
}

json::object add_tags(const Call& call) {
  Fields request(call.input);
  const Tags added = read_tags(request);
  call.platform.jobs.change_tags(tagged_resource(call), added, {});
  return describe_tags(added);
}

json::object delete_tags(const Call& call) {
  call.platform.jobs.change_tags(tagged_resource(call), {}, Fields(call.input).texts("TagKeys", 50));
  return {};
}

json::object delete_training_job(const Call& call) {
  delete_job(call.platform, job_name_of(call), Fields(call.input).flag("ClaryDeleteArtifacts"));
  return {};
}

}  // namespace

Service sagemaker_service(const std::function<void()>& on_change) {
  const auto create = [on_change](const Call& call) {
    const std::string arn = create_job(call.platform, call.input);
    on_change();
    return json::object{{"TrainingJobArn", arn}};
  };
  const auto stop = [on_change](const Call& call) {
    call.platform.jobs.request_stop(job_name_of(call));
    on_change();
    return json::object();
  };
  return {.signing_name = "sagemaker",
          .target_prefix = "SageMaker",
          .invalid_input_code = "ValidationException",
          .operations = {{"CreateTrainingJob", create},
                         {"DescribeTrainingJob", describe_training_job},
                         {"ListTrainingJobs", list_training_jobs},
                         {"StopTrainingJob", stop},
                         {"DeleteTrainingJob", delete_training_job},
                         {"ListTags",
                          [](const Call& call) {
                            return describe_tags(call.platform.jobs.tags(tagged_resource(call)));
                          }},
                         {"AddTags", add_tags},
                         {"DeleteTags", delete_tags}}};
}

}  // namespace clary::api
