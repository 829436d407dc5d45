#include "platform/jobs/lifecycle.h"

#include <algorithm>

#include "platform/environments/image.h"
#include "platform/jobs/artifacts.h"
#include "platform/service_error.h"

namespace clary::platform {
namespace {

void require_storage(ObjectStore& objects, const JobSpec& spec) {
  const auto require_bucket = [&](const Location& location) {
    if (!objects.has_bucket(location.bucket))
      throw InputError("The bucket of {} does not exist", location.uri());
  };
  require_bucket(spec.output);
  for (const MirroredFolder& mirror : spec.mirrors) require_bucket(mirror.destination);
  if (spec.debugging.captures) std::ranges::for_each(spec.debugging.outputs(), require_bucket);
  for (const Channel& channel : spec.channels) {
    require_bucket(channel.source);
    if (objects.list(channel.source, "", 1).empty()) {
      throw InputError("No S3 objects found under S3 URL \"{}\" given in input data source",
                       channel.source.uri());
    }
  }
}

void add_built_in_metrics(const JobSpec& spec, json::object& request) {
  json::value& definitions = request.at("AlgorithmSpecification").as_object()["MetricDefinitions"];
  if (!definitions.is_array()) definitions.emplace_array();
  for (const auto& [name, logged] : {std::pair("train:loss", "train_loss"),
                                     {"validation:loss", "val_loss"},
                                     {"validation:accuracy", "val_acc"},
                                     {"validation:auc", "val_auc"},
                                     {"validation:rmse", "val_rmse"},
                                     {"validation:f1", "val_f1"}}) {
    if (std::ranges::count(spec.metrics, name, &MetricDefinition::name) > 0) continue;
    definitions.get_array().emplace_back(
        json::object{{"Name", name}, {"Regex", fmt::format(R"({}: (\S+))", logged)}});
  }
}

}  // namespace

Outcome failure(std::string reason) { return {status::failed, "Failed", std::move(reason)}; }

std::string create_job(Platform& platform, const Kind& kind, json::object request) {
  const Tags tags = take_tags(request);
  // A copy, so that deleting the model does not hurt the job.
  if (Fields fields(request); kind == kinds::transform_job)
    request[stored_model_member] =
        platform.resources.get(kinds::model, resource_name(fields, "ModelName")).document;
  const JobSpec spec = parse_job_spec(kind, request);
  check_debug_spec(spec.debugging);
  require_storage(platform.objects, spec);
  std::optional<Outcome> refusal;
  try {
    if (identify_image(spec.image, read_settings(platform.folder.settings_file())).built_in &&
        kind == kinds::training_job)
      add_built_in_metrics(spec, request);
  } catch (const InputError& error) {
    refusal = failure(fmt::format("ClientError: {}", error.what()));
  }
  // What is stored must be readable later, and the built-in metrics count toward the limit.
  parse_job_spec(kind, request);
  const int64_t id = platform.jobs.create(kind, spec.name, request, tags);
  if (refusal) platform.jobs.finish(id, *refusal);
  return kind.arn(spec.name);
}

void end_job(Platform& platform, int64_t id, const Outcome& outcome) {
  remove_tree(platform.folder.job(id));
  try {
    platform.jobs.finish(id, outcome);
  } catch (const Error&) {
    platform.folder.release_space();
    platform.jobs.finish(id, outcome);
  }
}

void delete_job(Platform& platform, const Kind& kind, const std::string& name, bool with_artifacts) {
  const Job job = platform.jobs.get(kind, name);
  if (job.ended == 0)
    throw ServiceError(400, "ResourceInUse", "The {} {} is {}; stop it first", kind.title, name, job.status);

  // Deleting writes to the database too, and is what a user does when the disk is full.
  platform.folder.release_space();
  remove_tree(unsaved_folder(platform.folder, job.id));
  // A transform job's output folder is not its own.
  if (with_artifacts && kind != kinds::transform_job)
    remove_artifacts(platform.objects, parse_job_spec(kind, job.request));
  platform.logs.remove_streams(kind.log_group(), name + "/");
  for (const RuleSpec& rule : parse_job_spec(kind, job.request).debugging.rules)
    platform.logs.remove_streams(rule_log_group, evaluation_name(name, job.id, rule));
  platform.metrics.remove(kind.log_group(), {{kind.member("Name"), name}});
  platform.jobs.remove(job);
  platform.folder.reserve_space();
}

}  // namespace clary::platform
