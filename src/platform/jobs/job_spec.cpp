#include "platform/jobs/job_spec.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "platform/jobs/compilation_spec.h"

namespace clary::platform {
namespace {

// Each takes an address on the job's network.
constexpr int max_instances = 128;

Channel read_channel(Fields& fields, const std::string& usual_mode) {
  static const RE2 name_pattern(R"([A-Za-z0-9.\-_]*[A-Za-z0-9\-_][A-Za-z0-9.\-_]*)");
  Fields source = fields.object("DataSource");
  Fields s3 = source.object("S3DataSource");
  source.refuse_others();
  const std::string distribution = s3.choice("S3DataDistributionType", {"FullyReplicated", "ShardedByS3Key"});
  Channel channel{matching_text(fields, "ChannelName", 64, name_pattern), location_of(s3, "S3Uri"),
                  s3.choice("S3DataType", {"S3Prefix", "ManifestFile"}) == "ManifestFile",
                  distribution == "ShardedByS3Key"};
  channel.config = {{"TrainingInputMode",
                     fields.has("InputMode") ? fields.choice("InputMode", {"File", "FastFile"}) : usual_mode},
                    {"S3DistributionType", distribution},
                    {"RecordWrapperType", fields.choice("RecordWrapperType", {"None"})}};
  if (fields.has("ContentType")) channel.config["ContentType"] = fields.text("ContentType", 256);
  // Compression applies only to pipes, and an order only to pipes and shards.
  fields.ignore({"CompressionType"});
  if (!channel.is_sharded) fields.ignore({"ShuffleConfig"});
  s3.refuse_others();
  fields.refuse_others();
  return channel;
}

MetricDefinition read_metric(Fields& fields) {
  MetricDefinition metric{fields.required_text("Name", 255), fields.required_text("Regex", 500)};
  const RE2 pattern(metric.pattern, RE2::Quiet);
  if (!pattern.ok()) fields.fail("Regex", fmt::format("is not a valid RE2 pattern: {}", pattern.error()));
  if (pattern.NumberOfCapturingGroups() == 0)
    fields.fail("Regex", "needs a group, in brackets, around the value");
  return metric;
}

void read_algorithm(Fields& request, JobSpec& spec) {
  Fields algorithm = request.object("AlgorithmSpecification");
  spec.entry_point = algorithm.texts("ContainerEntrypoint", 100);
  spec.arguments = algorithm.texts("ContainerArguments", 100);
  for (Fields& metric : algorithm.objects("MetricDefinitions", 40))
    spec.metrics.push_back(read_metric(metric));
  const std::string mode = algorithm.choice("TrainingInputMode", {"File", "FastFile"});
  algorithm.ignore({"TrainingImage", "EnableSageMakerMetricsTimeSeries", "TrainingImageConfig"});
  algorithm.refuse_others();
  spec.image = algorithm.required_text("TrainingImage", 255);
  for (Fields& fields : request.objects("InputDataConfig", 20)) {
    Channel channel = read_channel(fields, mode);
    if (std::ranges::count(spec.channels, channel.name, &Channel::name) > 0)
      fields.fail("ChannelName", "is used twice");
    spec.channels.push_back(std::move(channel));
  }
}

void read_outputs(Fields& request, JobSpec& spec) {
  Fields output = request.object("OutputDataConfig");
  spec.output = folder_of(output, "S3OutputPath");
  spec.output.key += spec.name + "/";
  // S3's limit on a key, less the longest name of an archive.
  if (spec.output.key.size() > 1000) output.fail("S3OutputPath", "is too long to hold the job's results");
  spec.compresses_output = output.choice("CompressionType", {"GZIP", "NONE"}) == "GZIP";
  output.ignore({"KmsKeyId"});
  output.refuse_others();
  if (request.has("CheckpointConfig")) {
    Fields checkpoints = request.object("CheckpointConfig");
    spec.mirrors.push_back(
        {local_path_of(checkpoints, "/opt/ml/checkpoints"), folder_of(checkpoints, "S3Uri"), true});
    checkpoints.refuse_others();
  }
  if (request.has("TensorBoardOutputConfig")) {
    Fields board = request.object("TensorBoardOutputConfig");
    spec.mirrors.push_back(
        {local_path_of(board, "/opt/ml/output/tensorboard"), folder_of(board, "S3OutputPath")});
    spec.mirrors.back().destination.key += spec.name + "/tensorboard-output/";
    board.refuse_others();
  }
}

void read_resources(Fields& request, JobSpec& spec) {
  Fields resources = request.object("ResourceConfig");
  spec.instance_count = static_cast<int>(resources.integer("InstanceCount", 1, max_instances).value_or(1));
  resources.ignore({"InstanceType", "VolumeSizeInGB", "VolumeKmsKeyId", "KeepAlivePeriodInSeconds",
                    "TrainingPlanArn", "InstancePlacementConfig"});
  resources.refuse_others();
  spec.instance_type = resources.required_text("InstanceType", 64);
  read_time_limit(request, spec);
}

void read_settings_for_the_program(Fields& request, JobSpec& spec) {
  spec.hyperparameters = request.text_map("HyperParameters", 100, 2500);
  spec.variables = read_variables(request, 512);
  for (const char* launcher :
       {"sagemaker_mpi_enabled", "sagemaker_distributed_dataparallel_enabled",
        "sagemaker_parameter_server_enabled", "sagemaker_multi_worker_mirrored_strategy_enabled",
        "sagemaker_pytorch_xla_multi_worker_enabled"}) {
    if (spec.is_enabled(launcher))
      request.fail("HyperParameters", fmt::format("sets {}, which is not supported by Clary; use "
                                                  "torch_distributed, or start the workers in the script",
                                                  launcher));
  }
}

void read_training_job(Fields& fields, JobSpec& spec) {
  fields.required_text("RoleArn", 2048);
  read_algorithm(fields, spec);
  read_outputs(fields, spec);
  read_resources(fields, spec);
  read_settings_for_the_program(fields, spec);
  spec.isolates_network = fields.flag("EnableNetworkIsolation");
  spec.debugging = read_debug_spec(fields, spec);
  fields.ignore({"VpcConfig", "EnableInterContainerTrafficEncryption", "EnableManagedSpotTraining",
                 "ExperimentConfig", "RetryStrategy", "RemoteDebugConfig", "InfraCheckConfig",
                 "SessionChainingConfig", "DetailedObservabilityConfig"});
}

}  // namespace

void read_time_limit(Fields& request, JobSpec& spec) {
  Fields stopping = request.object("StoppingCondition");
  spec.max_seconds = stopping.integer("MaxRuntimeInSeconds", 1, INT32_MAX).value_or(24 * 3600);
  stopping.ignore({"MaxWaitTimeInSeconds"});
  stopping.refuse_others();
}

std::string host_name(int index) { return fmt::format("algo-{}", index + 1); }

json::value JobSpec::hyperparameter(const std::string& key) const {
  const auto found = hyperparameters.find(key);
  if (found == hyperparameters.end()) return nullptr;
  try {
    json::value value = parse_json(found->second, key);
    // A number beyond 64 bits keeps its digits, as text.
    const bool is_changed = value.is_double() && (!std::isfinite(value.get_double()) ||
                                                  found->second.find_first_of(".eE") == std::string::npos);
    return is_changed ? json::value(found->second) : value;
  } catch (const InputError&) {
    return json::value(found->second);
  }
}

bool JobSpec::is_enabled(const std::string& key) const {
  return hyperparameter(key) == json::value(true) || hyperparameter(key) == "True";
}

JobSpec parse_job_spec(const Kind& kind, const json::object& request) {
  Fields fields(request);
  JobSpec spec{.kind = kind, .name = resource_name(fields, kind.member("Name"))};
  (kind == kinds::training_job    ? read_training_job
   : kind == kinds::transform_job ? read_transform_job
                                  : read_compilation_job)(fields, spec);
  fields.refuse_others();
  return spec;
}

}  // namespace clary::platform
