#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "cli/debug_commands.h"
#include "cli/server_client.h"
#include "cli/terminal.h"
#include "debug/monitor.h"
#include "platform/jobs/staging.h"
#include "platform/platform.h"

namespace clary::cli {
namespace {

using debug::Verdict;
using enum Verdict::Status;

struct Run {
  debug::RunSummary summary;
  std::vector<debug::RuleConfig> rules;
};

// Of `clary debug`, or a copy of a job's folder in S3.
Run run_in_folder(const fs::path& folder) {
  if (!fs::exists(folder / "debug-output") && !fs::exists(folder / "profiler-output"))
    throw InputError("{} has neither debug-output nor profiler-output", folder.string());
  Run run{{.name = fs::canonical(folder).filename(), .has_ended = true}};
  if (!fs::exists(folder / run_settings_name)) return run;
  const char* reading = run_settings_name;
  try {
    const debug::Settings settings = debug::read_settings(folder / run_settings_name);
    run.summary.facts = settings.facts;
    run.rules = settings.rules;
    reading = findings_name;
    run.summary.has_ended = fs::exists(folder / findings_name);
    const json::value findings =
        run.summary.has_ended ? parse_json(read_file(folder / findings_name), findings_name) : json::array();
    for (const json::value& finding : findings.as_array())
      run.summary.verdicts.emplace_back(finding.at("name").as_string(), debug::parse_verdict(finding));
  } catch (const std::exception& error) {
    log::warning("passing over {}, which is damaged: {}", reading, error.what());
  }
  return run;
}

Run download_job(const ReportOptions& options, const fs::path& folder) {
  const json::object job =
      ServerClient(options.data_folder).call_on(platform::kinds::training_job, "Describe", options.source);
  platform::Platform platform{platform::DataFolder(options.data_folder)};
  const platform::JobSpec spec =
      parse_job_spec(platform::kinds::training_job,
                     platform.jobs.get(platform::kinds::training_job, options.source).request);
  if (!spec.debugging.profiler && !spec.debugging.hook)
    throw InputError("{} was neither profiled nor debugged", options.source);
  if (spec.debugging.hook)
    download_trial(platform.objects, spec.debugging.tensors_output, folder / "debug-output", [] {});
  if (spec.debugging.profiler)
    download_folder(platform.objects, spec.debugging.profiler_output, folder / "profiler-output", [] {});
  return {{.name = spec.name,
           .has_ended = job.contains("TrainingEndTime"),
           .facts = {{"Status", text_of(job.at("TrainingJobStatus"))},
                     {"Image", spec.image},
                     {"Instances", fmt::format("{} x {}", spec.instance_count, spec.instance_type)},
                     {"Created", time_of(job.at("CreationTime"))}},
           .verdicts = verdicts_of_job(job)},
          spec.debugging.settings().rules};
}

}  // namespace

Verdicts verdicts_of_job(const json::object& job) {
  Verdicts verdicts;
  for (const char* member : {"DebugRuleEvaluationStatuses", "ProfilerRuleEvaluationStatuses"}) {
    for (const json::value& rule : job.contains(member) ? job.at(member).as_array() : json::array()) {
      const json::value& status = rule.at("RuleEvaluationStatus");
      Verdict verdict{status == "IssuesFound"     ? issues_found
                      : status == "NoIssuesFound" ? no_issues
                      : status == "InProgress"    ? in_progress
                                                  : not_judged,
                      json_member<std::string>(rule.as_object(), "StatusDetails").value_or("")};
      if (constexpr std::string_view words = " at step "; verdict.status == issues_found) {
        verdict.step = std::stoll(verdict.details.substr(verdict.details.find(words) + words.size()));
        verdict.details.erase(0, verdict.details.find('\n') + 1);
      }
      verdicts.emplace_back(text_of(rule.at("RuleConfigurationName")), std::move(verdict));
    }
  }
  return verdicts;
}

std::string verdict_line(const Verdict& verdict) {
  if (verdict.status == issues_found)
    return fmt::format("ISSUE at step {}. {} {}", verdict.step, verdict.details, verdict.remedy);
  return verdict.status == in_progress ? "watching"
         : verdict.status == no_issues ? "no issues"
                                       : verdict.details;
}

void write_report(const ReportOptions& options) {
  const bool is_folder = fs::is_directory(options.source);
  if (!is_folder && options.source.find('/') != std::string::npos)
    throw InputError("{}: no such folder", options.source);
  const TemporaryDirectory copy;
  const fs::path folder = is_folder ? fs::path(options.source) : copy.path();
  Run run = is_folder ? run_in_folder(folder) : download_job(options, folder);
  // The profiler judges again, and shows its own.
  std::erase_if(run.rules, [](const debug::RuleConfig& rule) { return !debug::is_profiler_rule(rule.rule); });
  std::erase_if(run.summary.verdicts, [&](const auto& entry) {
    return std::ranges::count(run.rules, entry.first, &debug::RuleConfig::name) > 0;
  });
  debug::TrialReader(folder / "debug-output")
      .read_new_steps([&](const debug::Step& step) { trace_losses(step, run.summary); }, true);
  debug::Profiler profiler(folder / "profiler-output/system", folder / "profiler-output/framework",
                           run.rules);
  profiler.update(run.summary.has_ended);
  const fs::path output = !options.output.empty() ? options.output
                          : is_folder             ? folder / "profiler-report.html"
                                                  : fs::path(options.source + "-report.html");
  write_file(output, profiler.report_page(run.summary));
  print_line(output.string());
}

}  // namespace clary::cli
