#include "platform/debugging/custom_rule.h"

#include <poll.h>
#include <re2/re2.h>

#include "platform/failure_reason.h"
#include "platform/runners/workload.h"

namespace clary::platform {
namespace {

using enum debug::Verdict::Status;

// Of python/clary/run_rule.py.
constexpr int fired = 10;
constexpr int saw_nothing = 11;

// The evaluator's image if the settings map it. Otherwise the job's, if that is sure to have NumPy.
Image image_for(const JobContext& job, const RuleSpec& rule) {
  try {
    return identify_image(rule.image, read_settings(job.platform.folder.settings_file()));
  } catch (const InputError&) {
    const bool has_numpy =
        job.environment && job.environment->record.at("packages").as_object().contains("numpy");
    return has_numpy ? job.image
                     : Image{.name = rule.image, .mapping = ImageMapping{.requirements = {"numpy"}}};
  }
}

debug::Verdict verdict_of(int exit_code, const ProcessLog& log) {
  const std::string tail = log.tail(quoted_output_bytes);
  if (exit_code == 0) return {no_issues, "Nothing was found."};
  if (exit_code == saw_nothing) return {not_judged, "There was nothing to judge: no step was captured."};
  int64_t step = 0;
  if (exit_code == fired &&
      RE2::PartialMatch(tail, R"(at step (\d+) resulted in the condition being met\s*$)", &step))
    return {.status = issues_found, .step = step};
  return {not_judged, fmt::format("The rule ended with {}:\n{}", describe_exit(exit_code), tail)};
}

}  // namespace

debug::Verdict run_custom_rule(const JobContext& job, RuleRun& rule, const fs::path& trial,
                               const fs::path& scratch, const Heartbeat& heartbeat) {
  const Location& source = rule.spec.source.value();
  const fs::path ml = scratch / "ml";
  download_object(job.platform.objects, source, ml / "code/rule.py", heartbeat);
  json::object parameters;
  for (const auto& [name, value] : rule.spec.config.parameters) parameters[name] = value;
  Step command{"python",
               "-m",
               "clary.run_rule",
               "/opt/ml/code/rule.py",
               rule.spec.config.rule,
               "/opt/ml/trial",
               to_json(parameters)};
  for (const Location& other : rule.spec.other_trials) {
    const std::string name = fmt::format("other-{}", command.size());
    download_folder(job.platform.objects, other, ml / name, heartbeat);
    command.push_back("/opt/ml/" + name);
  }
  const Image image = image_for(job, rule.spec);
  const std::optional<PythonEnvironment> environment =
      prepare_environment(image, job.platform.folder.environments(), [&](std::string_view output) {
        rule.log.write(output);
        heartbeat();
      });
  const JobNetwork network(job.spec.isolates_network ? JobNetwork::Kind::isolated : JobNetwork::Kind::shared,
                           1);
  SandboxPlan plan{.folder = scratch,
                   .host_names = {"algo-1"},
                   .mounts = {{trial, "/opt/ml/trial"}},
                   .launch = {.steps = {command}, .folder = "/opt/ml/code"}};
  furnish(plan, {job.platform.folder,
                 image,
                 environment,
                 network,
                 {},
                 job.spec.isolates_network ? nullptr : &job.job.keys,
                 1});
  rule.log.forget_tail();
  Sandbox sandbox(plan, network);
  for (bool output_ended = false;; heartbeat()) {
    pollfd output{sandbox.output(), POLLIN, 0};
    poll(&output, 1, 100);
    output_ended = output_ended || rule.log.read_from(output.fd) == 0;
    if (const std::optional<int> exit_code = output_ended ? sandbox.poll() : std::nullopt)
      return verdict_of(*exit_code, rule.log);
  }
}

}  // namespace clary::platform
