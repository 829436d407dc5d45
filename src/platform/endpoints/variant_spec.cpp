#include "platform/endpoints/variant_spec.h"

#include <algorithm>

#include "base/hash.h"

namespace clary::platform {
namespace {

// Longer than AWS's, since requirements may have to be downloaded and built.
constexpr int usual_startup_seconds = 1200;

VariantSpec read_variant(Fields& fields) {
  return {.name = resource_name(fields, "VariantName"),
          .model_name = resource_name(fields, "ModelName"),
          .instance_type = fields.text("InstanceType", 64),
          .instance_count = static_cast<int>(
              fields.integer("InitialInstanceCount", 1, max_instances_per_variant).value_or(1)),
          .weight = read_weight(fields, "InitialVariantWeight").value_or(1),
          .startup_seconds =
              static_cast<double>(fields.integer("ContainerStartupHealthCheckTimeoutInSeconds", 1, 86400)
                                      .value_or(usual_startup_seconds))};
}

std::vector<VariantSpec> read_config(Platform& platform, const json::object& config) {
  Fields request(config);
  resource_name(request, "EndpointConfigName");
  std::vector<VariantSpec> variants;
  for (Fields& fields : request.objects("ProductionVariants", 10)) {
    VariantSpec variant = read_variant(fields);
    if (std::ranges::count(variants, variant.name, &VariantSpec::name) > 0)
      fields.fail("VariantName", "is used twice");
    fields.ignore({"AcceleratorType", "CoreDumpConfig", "ServerlessConfig", "VolumeSizeInGB",
                   "ModelDataDownloadTimeoutInSeconds", "EnableSSMAccess", "RoutingConfig",
                   "InferenceAmiVersion", "CapacityReservationConfig",
                   "VariantInstanceProvisionTimeoutInSeconds"});
    fields.refuse_others();
    variant.model = platform.resources.get(kinds::model, variant.model_name).document;
    if (request.flag("EnableNetworkIsolation")) variant.model["EnableNetworkIsolation"] = true;
    variant.files_id = random_id();
    variants.push_back(std::move(variant));
  }
  if (variants.empty()) request.fail("ProductionVariants", "is required");
  require_traffic(variants);
  if (request.object("DataCaptureConfig").flag("EnableCapture"))
    request.fail("DataCaptureConfig", "is not supported by Clary");
  request.ignore({"KmsKeyId", "ExecutionRoleArn", "VpcConfig", "MetricsConfig"});
  request.refuse_others();
  return variants;
}

}  // namespace

std::optional<double> read_weight(Fields& fields, std::string_view name) {
  const std::optional<double> weight = fields.number(name);
  if (weight && (*weight < 0 || *weight > 1e6)) fields.fail(name, "must be from 0 to a million");
  return weight;
}

void require_traffic(const std::vector<VariantSpec>& variants) {
  if (std::ranges::count(variants, 0.0, &VariantSpec::weight) == std::ssize(variants))
    throw InputError("At least one variant must have a weight above 0");
}

void create_endpoint_config(Platform& platform, json::object request) {
  const Tags tags = take_tags(request);
  read_config(platform, request);
  platform.resources.create(kinds::endpoint_config, Fields(request).text("EndpointConfigName"), "", request,
                            tags);
}

std::vector<VariantSpec> variants_of_config(Platform& platform, const std::string& config_name) {
  return read_config(platform, platform.resources.get(kinds::endpoint_config, config_name).document);
}

json::object stored_form(const VariantSpec& variant) {
  return {{"VariantName", variant.name},
          {"ModelName", variant.model_name},
          {"InstanceType", variant.instance_type},
          {"InitialInstanceCount", variant.instance_count},
          {"InitialVariantWeight", variant.weight},
          {"ContainerStartupHealthCheckTimeoutInSeconds", variant.startup_seconds},
          {stored_model_member, variant.model},
          {"ClaryFiles", variant.files_id}};
}

VariantSpec parse_stored_variant(const json::object& stored) {
  Fields fields(stored);
  VariantSpec variant = read_variant(fields);
  variant.model = stored.at(stored_model_member).as_object();
  variant.files_id = fields.required_text("ClaryFiles");
  return variant;
}

}  // namespace clary::platform
