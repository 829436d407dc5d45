#include <unistd.h>

#include <thread>

#include "api/client.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/time.h"
#include "cli/server_commands.h"
#include "cli/terminal.h"
#include "net/http_client.h"
#include "platform/data_folder.h"
#include "platform/jobs/job_spec.h"

namespace clary::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

class Server {
 public:
  explicit Server(const platform::DataFolder& folder)
      : endpoint_(folder.endpoint()), keys_(folder.owner_keys()) {}

  json::object sagemaker(const std::string& operation, const json::object& input) const {
    return call("sagemaker", "SageMaker." + operation, input);
  }
  json::object describe(const std::string& job) const {
    return sagemaker("DescribeTrainingJob", {{"TrainingJobName", job}});
  }
  json::object logs(const std::string& operation, json::object input) const {
    input["logGroupName"] = platform::job_log_group;
    return call("logs", "Logs_20140328." + operation, input);
  }

 private:
  json::object call(std::string_view service, const std::string& target, const json::object& input) const {
    try {
      return api::call_service(endpoint_, keys_, service, target, input);
    } catch (const net::NetworkError&) {
      throw Error("no server answers at {}; start one with `clary server`", endpoint_);
    }
  }

  std::string endpoint_;
  platform::Keys keys_;
};

Server server_of(const JobsOptions& options) { return Server(platform::DataFolder(options.data_folder)); }

std::string text_of(const json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : to_json(value);
}

std::string time_of(const json::value& seconds) {
  return format_time(std::llround(1000 * seconds.to_number<double>()), "%F %T UTC");
}

std::string duration_of(const json::object& job) {
  const json::value* ended = job.if_contains("TrainingEndTime");
  return format_duration(
      (ended != nullptr ? ended->to_number<double>() : static_cast<double>(now_in_milliseconds()) / 1000) -
      job.at("CreationTime").to_number<double>());
}

std::string status_of(const json::object& job) {
  const std::string primary = text_of(job.at("TrainingJobStatus"));
  const std::string secondary = text_of(job.at("SecondaryStatus"));
  return primary == secondary ? primary : fmt::format("{} ({})", primary, secondary);
}

void print_section(std::string_view title, const Table& rows) {
  if (rows.empty()) return;
  print_line(fmt::format("\n{}", title));
  print_table(rows);
}

// Prints what each stream has gained since its token.
void print_new_lines(const Server& server, const JobsOptions& options,
                     std::map<std::string, std::string>& tokens) {
  const std::string prefix = options.names.at(0) + "/";
  const json::array streams =
      server.logs("DescribeLogStreams", {{"logStreamNamePrefix", prefix}, {"limit", 1000}})
          .at("logStreams")
          .as_array();
  for (const json::value& stream : streams) {
    const std::string name = text_of(stream.at("logStreamName"));
    const std::string host = name.substr(prefix.size(), name.rfind('-') - prefix.size());
    for (bool has_more = true; has_more;) {
      const json::object page = server.logs(
          "GetLogEvents", {{"logStreamName", name}, {"startFromHead", true}, {"nextToken", tokens[name]}});
      tokens[name] = text_of(page.at("nextForwardToken"));
      has_more = !page.at("events").as_array().empty();
      for (const json::value& event : page.at("events").as_array()) {
        const std::string message = text_of(event.at("message"));
        if (options.as_json) {
          print_line(to_json(
              json::object{{"host", host}, {"timestamp", event.at("timestamp")}, {"message", message}}));
        } else {
          print_line((streams.size() > 1 ? host + ": " : "") +
                     (isatty(STDOUT_FILENO) ? printable(message) : message));
        }
      }
    }
  }
  std::fflush(stdout);
}

// One job's refusal does not keep the others from their turn.
void call_for_each(const JobsOptions& options, const std::string& operation, json::object input,
                   const std::string& result) {
  const Server server = server_of(options);
  std::string refusals;
  for (const std::string& name : options.names) {
    input["TrainingJobName"] = name;
    try {
      server.sagemaker(operation, input);
      print_line(options.as_json ? to_json(json::object{{result, name}})
                                 : fmt::format("{} {}", result, name));
    } catch (const InputError& error) {
      refusals.append(refusals.empty() ? "" : "\n").append(error.what());
    }
  }
  if (!refusals.empty()) throw InputError("{}", refusals);
}

}  // namespace

void list_jobs(const JobsOptions& options) {
  const Server server = server_of(options);
  json::array jobs;
  json::value token = "";
  while (!token.is_null() && std::ssize(jobs) < options.limit) {
    json::object page = server.sagemaker(
        "ListTrainingJobs", {{"StatusEquals", options.status},
                             {"NextToken", token},
                             {"MaxResults", std::min<int64_t>(100, options.limit - std::ssize(jobs))}});
    for (const json::value& job : page.at("TrainingJobSummaries").as_array()) jobs.push_back(job);
    token = page["NextToken"];
  }
  if (!token.is_null()) log::info("these are the newest {}; --limit shows more", jobs.size());
  if (options.as_json) return print_line(to_json(jobs));
  if (jobs.empty()) return log::info("no jobs");
  Table rows{{"NAME", "STATUS", "CREATED", "TIME"}};
  for (const json::value& job : jobs)
    rows.push_back({text_of(job.at("TrainingJobName")), status_of(job.as_object()),
                    time_of(job.at("CreationTime")), duration_of(job.as_object())});
  print_table(rows);
}

void describe_job(const JobsOptions& options) {
  const json::object job = server_of(options).describe(options.names.at(0));
  if (options.as_json) return print_line(to_json(job));
  const json::value& resources = job.at("ResourceConfig");
  print_table({{"name", text_of(job.at("TrainingJobName"))},
               {"status", status_of(job)},
               {"time", duration_of(job)},
               {"image", text_of(job.at("AlgorithmSpecification").at("TrainingImage"))},
               {"instances", fmt::format("{} x {}", text_of(resources.at("InstanceCount")),
                                         text_of(resources.at("InstanceType")))},
               {"model", text_of(job.at("ModelArtifacts").at("S3ModelArtifacts"))}});
  Table rows;
  for (const auto& [name, value] : job.at("HyperParameters").as_object())
    rows.push_back({std::string(name), text_of(value)});
  print_section("Hyperparameters", std::exchange(rows, {}));
  for (const json::value& metric : job.at("FinalMetricDataList").as_array())
    rows.push_back({text_of(metric.at("MetricName")), text_of(metric.at("Value"))});
  print_section("Metrics", std::exchange(rows, {}));
  for (const json::value& step : job.at("SecondaryStatusTransitions").as_array())
    rows.push_back(
        {time_of(step.at("StartTime")), text_of(step.at("Status")), text_of(step.at("StatusMessage"))});
  print_section("Timeline", rows);
  if (job.contains("FailureReason")) print_section("Failure", {{text_of(job.at("FailureReason"))}});
}

int print_job_logs(const JobsOptions& options) {
  const Server server = server_of(options);
  for (std::map<std::string, std::string> tokens;;
       std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    // Asked first: once a job has ended, all its lines are stored.
    const json::object job = server.describe(options.names.at(0));
    print_new_lines(server, options, tokens);
    if (!options.follow) return 0;
    if (!job.contains("TrainingEndTime")) continue;
    const json::value* reason = job.if_contains("FailureReason");
    log::info("{}{}", status_of(job), reason != nullptr ? ": " + printable(text_of(*reason)) : "");
    return reason != nullptr ? 1 : 0;
  }
}

void stop_jobs(const JobsOptions& options) { call_for_each(options, "StopTrainingJob", {}, "stopping"); }

void remove_jobs(const JobsOptions& options) {
  call_for_each(options, "DeleteTrainingJob", {{"ClaryDeleteArtifacts", !options.keep_artifacts}}, "removed");
}

}  // namespace clary::cli
