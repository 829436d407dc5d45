#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/time.h"
#include "cli/debug_commands.h"
#include "cli/server_client.h"
#include "cli/server_commands.h"
#include "cli/terminal.h"

namespace clary::cli {
namespace {

using platform::Kind;
namespace kinds = platform::kinds;

Kind kind_of(const ResourceOptions& options) { return platform::job_kind(options.job_kind + "-job"); }

const json::value* end_of(const Kind& kind, const json::object& job) {
  return job.if_contains(kind.time_member("End"));
}

std::string duration_of(const Kind& kind, const json::object& job) {
  const json::value* ended = end_of(kind, job);
  return format_duration(
      (ended != nullptr ? ended->to_number<double>() : static_cast<double>(now_in_milliseconds()) / 1000) -
      job.at("CreationTime").to_number<double>());
}

std::string status_of(const Kind& kind, const json::object& job) {
  const std::string primary = text_of(job.at(kind.member("Status")));
  const std::string secondary = text_of(job.at("SecondaryStatus"));
  return primary == secondary || kind == kinds::compilation_job ? primary
                                                                : fmt::format("{} ({})", primary, secondary);
}

std::string failure_of(const json::object& job) {
  return json_member<std::string>(job, "FailureReason").value_or("");
}

Table overview_of(const Kind& kind, const json::object& job) {
  Table rows{{"name", text_of(job.at(kind.member("Name")))},
             {"status", status_of(kind, job)},
             {"time", duration_of(kind, job)}};
  const json::value document = job;
  for (const auto& [title, pointer] : {std::pair("image", "/AlgorithmSpecification/TrainingImage"),
                                       {"instances", "/ResourceConfig/InstanceCount"},
                                       {"instance type", "/ResourceConfig/InstanceType"},
                                       {"input", "/InputConfig/S3Uri"},
                                       {"input", "/TransformInput/DataSource/S3DataSource/S3Uri"},
                                       {"output", "/TransformOutput/S3OutputPath"},
                                       {"model", "/ModelName"},
                                       {"model", "/ModelArtifacts/S3ModelArtifacts"}}) {
    std::error_code absent;
    if (const json::value* value = document.find_pointer(pointer, absent))
      rows.push_back({title, text_of(*value)});
  }
  return rows;
}

void print_training_details(const json::object& job) {
  Table rows;
  for (const auto& [name, value] : job.at("HyperParameters").as_object())
    rows.push_back({std::string(name), text_of(value)});
  print_section("Hyperparameters", std::exchange(rows, {}));
  for (const json::value& metric : job.at("FinalMetricDataList").as_array())
    rows.push_back({text_of(metric.at("MetricName")), text_of(metric.at("Value"))});
  print_section("Metrics", std::exchange(rows, {}));
  for (const auto& [name, verdict] : verdicts_of_job(job)) rows.push_back({name, verdict_line(verdict)});
  print_section("Rules", std::exchange(rows, {}));
  for (const json::value& step : job.at("SecondaryStatusTransitions").as_array())
    rows.push_back(
        {time_of(step.at("StartTime")), text_of(step.at("Status")), text_of(step.at("StatusMessage"))});
  print_section("Timeline", rows);
}

}  // namespace

void list_jobs(const ResourceOptions& options) {
  const Kind kind = kind_of(options);
  const json::array jobs =
      ServerClient(options.data_folder).list(kind, kind.member("Summaries"), options.status, options.limit);
  if (options.as_json) return print_line(to_json(jobs));
  if (jobs.empty()) return log::info("no jobs");
  Table rows{{"NAME", "STATUS", "CREATED", "TIME"}};
  for (const json::value& job : jobs)
    rows.push_back({text_of(job.at(kind.member("Name"))), status_of(kind, job.as_object()),
                    time_of(job.at("CreationTime")), duration_of(kind, job.as_object())});
  print_table(rows);
}

void describe_job(const ResourceOptions& options) {
  const Kind kind = kind_of(options);
  const json::object job = ServerClient(options.data_folder).call_on(kind, "Describe", options.names.at(0));
  if (options.as_json) return print_line(to_json(job));
  print_table(overview_of(kind, job));
  if (kind == kinds::training_job) print_training_details(job);
  if (!failure_of(job).empty()) print_section("Failure", {{failure_of(job)}});
}

int print_job_logs(const ResourceOptions& options) {
  const Kind kind = kind_of(options);
  const ServerClient server(options.data_folder);
  const std::string prefix = options.names.at(0) + "/";
  LogPrinter printer{.group = kind.log_group(),
                     .prefix = prefix,
                     .as_json = options.as_json,
                     .source_of = [&](const std::string& stream) {
                       return stream.substr(prefix.size(), stream.rfind('-') - prefix.size());
                     }};
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    // Asked first: once a job has ended, all its lines are stored.
    const json::object job = server.call_on(kind, "Describe", options.names.at(0));
    printer.print_new_lines(server);
    if (!options.follow) return 0;
    if (end_of(kind, job) == nullptr) continue;
    const std::string reason = failure_of(job);
    log::info("{}{}", status_of(kind, job), reason.empty() ? "" : ": " + printable(reason));
    return reason.empty() ? 0 : 1;
  }
}

void stop_jobs(const ResourceOptions& options) {
  const ServerClient server(options.data_folder);
  act_on_each(options.names, "stopping", options.as_json,
              [&](const std::string& name) { server.call_on(kind_of(options), "Stop", name); });
}

void remove_jobs(const ResourceOptions& options) {
  const ServerClient server(options.data_folder);
  act_on_each(options.names, "removed", options.as_json, [&](const std::string& name) {
    server.call_on(kind_of(options), "Delete", name, {{"ClaryDeleteArtifacts", !options.keep_artifacts}});
  });
}

}  // namespace clary::cli
