#include "platform/serving/model_spec.h"

namespace clary::platform {
namespace {

void read_data(Fields& container, ModelSpec& spec) {
  if (container.has("ModelDataUrl")) spec.data = location_of(container, "ModelDataUrl");
  spec.data_is_archive = spec.data && !spec.data->key.ends_with('/');
  if (!container.has("ModelDataSource")) return;
  if (spec.data) container.fail("ModelDataSource", "cannot be given with ModelDataUrl");
  Fields source = container.object("ModelDataSource").object("S3DataSource");
  spec.data_is_archive = source.choice("CompressionType", {"None", "Gzip"}) == "Gzip";
  const bool is_folder =
      source.choice("S3DataType", {"S3Object", "S3Prefix"}) == "S3Prefix" && !spec.data_is_archive;
  spec.data = (is_folder ? folder_of : location_of)(source, "S3Uri");
  source.ignore({"ModelAccessConfig"});
  source.refuse_others();
}

}  // namespace

std::optional<Location> ModelSpec::code_archive() const {
  const auto found = variables.find("SAGEMAKER_SUBMIT_DIRECTORY");
  return found != variables.end() && found->second.starts_with("s3://")
             ? std::optional(Location::parse(found->second))
             : std::nullopt;
}

ModelSpec parse_model_spec(Fields request) {
  std::vector<Fields> containers = request.objects("Containers", 15);
  if (request.has("PrimaryContainer")) containers.push_back(request.object("PrimaryContainer"));
  if (containers.size() != 1)
    request.fail("PrimaryContainer", "or Containers must give one container; Clary has no pipelines");
  Fields& container = containers[0];
  ModelSpec spec{.name = resource_name(request, "ModelName"),
                 .variables = read_variables(container, 1024),
                 .isolates_network = request.flag("EnableNetworkIsolation")};
  read_data(container, spec);
  container.choice("Mode", {"SingleModel"});
  container.ignore({"Image", "ContainerHostname", "ImageConfig"});
  container.refuse_others();
  spec.image = container.required_text("Image", 255);
  request.ignore({"ExecutionRoleArn", "VpcConfig", "InferenceExecutionConfig"});
  request.refuse_others();
  return spec;
}

void create_model(Platform& platform, json::object request) {
  const Tags tags = take_tags(request);
  const ModelSpec spec = parse_model_spec(Fields(request));
  // A folder may be empty, or not there at all: SDK v3 names one for a model that the container fetches.
  const bool must_exist = spec.data && (spec.data_is_archive || !spec.variables.contains("HF_MODEL_ID"));
  if (must_exist && (!platform.objects.has_bucket(spec.data->bucket) ||
                     (spec.data_is_archive && !platform.objects.find(*spec.data))))
    throw InputError("Could not find model data at {}.", spec.data->uri());
  platform.resources.create(kinds::model, spec.name, "", request, tags);
}

}  // namespace clary::platform
