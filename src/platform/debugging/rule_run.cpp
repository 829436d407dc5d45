#include "platform/debugging/rule_run.h"

#include "base/unicode.h"
#include "net/http_client.h"
#include "platform/settings.h"

namespace clary::platform {

using enum debug::Verdict::Status;

RuleRun::RuleRun(Platform& platform, const Job& job, const RuleSpec& rule)
    : spec(rule),
      log(platform.logs, rule_log_group,
          fmt::format("{}/algo-1-{}", evaluation_name(job.name, job.id, rule), job.created / 1000)),
      platform_(platform),
      job_(job) {
  log.note(fmt::format("Watching {} with the rule {}.", job.name, rule.config.rule));
}

void RuleRun::conclude(const debug::Verdict& verdict) {
  if (verdict.status == in_progress || std::exchange(has_ended_, true)) return;
  std::string details = to_valid_utf8(verdict.details + (verdict.remedy.empty() ? "" : " " + verdict.remedy));
  // AWS's words first, since programs look for them.
  if (verdict.status == issues_found)
    details = fmt::format(
        "RuleEvaluationConditionMet: Evaluation of the rule {} at step {} resulted in the condition being "
        "met\n{}",
        spec.config.rule, verdict.step, details);
  // A custom rule has printed its own.
  if (!spec.source) log.write(details);
  log.finish();
  platform_.jobs.end_rule(job_.id, spec.config.name,
                          verdict.status == issues_found ? "IssuesFound"
                          : verdict.status == no_issues  ? "NoIssuesFound"
                                                         : "Error",
                          details);
  // A slow webhook must not delay the stop.
  for (const bool stops : {true, false}) {
    for (const RuleAction& action : spec.actions) {
      try {
        if (verdict.status == issues_found && stops == (action.name == "stoptraining"))
          stops ? stop_job(action.target) : notify(action, details);
      } catch (const Error& error) {
        log.note(fmt::format("The action {} failed: {}", action.name, error.what()));
      }
    }
  }
}

void RuleRun::stop_job(const std::string& prefix) {
  std::vector<std::string> matches;
  for (const JobSummary& job : platform_.jobs.active()) {
    if (job.kind == kinds::training_job && job.name.starts_with(prefix)) matches.push_back(job.name);
  }
  // On AWS, another job whose name merely starts the same would keep this one running.
  if (job_.name.starts_with(prefix)) matches = {job_.name};
  if (matches.size() != 1) throw InputError("{} running jobs start with {}", matches.size(), prefix);
  if (platform_.jobs.get(kinds::training_job, matches[0]).secondary_status == "Uploading")
    return log.note("The job has already ended.");
  platform_.jobs.request_stop(
      kinds::training_job, matches[0],
      fmt::format("Stopping the training job, because the rule {} found an issue", spec.config.name));
  log.note(fmt::format("Stopping {}.", matches[0]));
}

void RuleRun::notify(const RuleAction& action, const std::string& details) {
  const Settings settings = read_settings(platform_.folder.settings_file());
  if (settings.webhook.empty())
    throw InputError("Clary sends no mail or texts itself; set `webhook` in {}", settings.file.string());
  const json::object message{{"job", job_.name},
                             {"rule", spec.config.name},
                             {"action", action.name},
                             {"endpoint", action.target},
                             {"details", details},
                             {"text", fmt::format("{} found an issue in {}. {}", spec.config.name, job_.name,
                                                  details.substr(details.find('\n') + 1))}};
  try {
    const int status = net::HttpClient()
                           .post(settings.webhook, {{"Content-Type", "application/json"}}, to_json(message))
                           .status;
    log.note(fmt::format("The webhook answered {} to the {} for {}.", status, action.name, action.target));
  } catch (const net::NetworkError&) {
    // Without its URL, which is often a secret.
    throw Error("the webhook did not answer");
  }
}

}  // namespace clary::platform
