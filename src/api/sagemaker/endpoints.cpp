#include "platform/endpoints/endpoints.h"

#include "api/sagemaker/operations.h"

namespace clary::api {
namespace {

using namespace platform;

json::object arn_of_named(const Call& call, const Kind& kind) {
  return {{kind.member("Arn"), kind.arn(name_in(call, kind))}};
}

json::array describe_variants(const Fleet& fleet, const Fleet& desired) {
  json::array described;
  for (const Variant& variant : fleet.variants) {
    const auto same = std::ranges::find(desired.variants, variant.model, &Variant::model);
    const VariantSpec& wanted = (same != desired.variants.end() ? *same : variant).spec;
    const std::string image = parse_model_spec(Fields(variant.spec.model)).image;
    described.emplace_back(json::object{
        {"VariantName", variant.spec.name},
        {"DeployedImages", json::array(1, json::object{{"SpecifiedImage", image}, {"ResolvedImage", image}})},
        {"CurrentWeight", variant.spec.weight},
        {"DesiredWeight", wanted.weight},
        {"CurrentInstanceCount", variant.count(Instance::State::ready)},
        {"DesiredInstanceCount", wanted.instance_count},
        {"ClaryModelName", variant.spec.model_name}});
  }
  return described;
}

json::object describe_endpoint(const Call& call, const EndpointState& endpoint) {
  json::object description = summarize(call, kinds::endpoint, endpoint);
  description["EndpointConfigName"] = endpoint.live ? endpoint.live->config_name : endpoint.requested_config;
  if (endpoint.live)
    description["ProductionVariants"] =
        describe_variants(*endpoint.live, endpoint.next ? *endpoint.next : *endpoint.live);
  if (endpoint.live && endpoint.next) {
    description["PendingDeploymentSummary"] =
        json::object{{"EndpointConfigName", endpoint.next->config_name},
                     {"ProductionVariants", describe_variants(*endpoint.next, *endpoint.next)}};
  }
  if (!endpoint.failure_reason.empty()) description["FailureReason"] = endpoint.failure_reason;
  return description;
}

json::object list_resources(const Call& call, const Kind& kind) {
  const ListQuery query =
      read_list_query(call, kind,
                      {"Creating", "InService", "Updating", "SystemUpdating", "Failed", "RollingBack",
                       "UpdateRollbackFailed", "OutOfService", "Deleting"});
  return page_of(call.platform.resources.list(query), query, kind.member("s"),
                 [&](const Listed& resource) { return summarize(call, kind, resource); });
}

// Models and configurations are only stored.
void add_document_operations(Service& service, const Kind& kind, void (*create)(Platform&, json::object)) {
  const std::string name(kind.api_name);
  service.operations["Create" + name] = [kind, create](const Call& call) {
    create(call.platform, call.input);
    return arn_of_named(call, kind);
  };
  service.operations["Describe" + name] = [kind](const Call& call) {
    Resource resource = call.platform.resources.get(kind, name_in(call, kind));
    json::object description = summarize(call, kind, resource);
    for (auto& [member, value] : resource.document) description.emplace(member, std::move(value));
    description.emplace("EnableNetworkIsolation", false);
    return description;
  };
  service.operations["Delete" + name] = [kind](const Call& call) {
    call.platform.resources.remove(kind, name_in(call, kind));
    return json::object();
  };
}

}  // namespace

void add_endpoint_operations(Service& service, Endpoints& endpoints) {
  add_document_operations(service, kinds::model, create_model);
  add_document_operations(service, kinds::endpoint_config, create_endpoint_config);
  for (const Kind& kind : kinds::resources)
    service.operations["List" + kind.member("s")] = [kind](const Call& call) {
      return list_resources(call, kind);
    };
  const auto changing = [&endpoints](auto change) {
    return [&endpoints, change](const Call& call) {
      (endpoints.*change)(call.input);
      return arn_of_named(call, kinds::endpoint);
    };
  };
  service.operations["CreateEndpoint"] = changing(&Endpoints::create);
  service.operations["UpdateEndpoint"] = changing(&Endpoints::update);
  service.operations["UpdateEndpointWeightsAndCapacities"] = changing(&Endpoints::resize);
  service.operations["DescribeEndpoint"] = [&endpoints](const Call& call) {
    return describe_endpoint(call, endpoints.describe(name_in(call, kinds::endpoint)));
  };
  service.operations["DeleteEndpoint"] = [&endpoints](const Call& call) {
    endpoints.remove(name_in(call, kinds::endpoint));
    return json::object();
  };
}

}  // namespace clary::api
