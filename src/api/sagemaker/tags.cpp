#include "api/sagemaker/operations.h"
#include "platform/common_fields.h"
#include "platform/platform.h"

namespace clary::api {
namespace {

using namespace platform;

// The resource's ARN as it is stored, whatever region and account the caller wrote.
std::string tagged_resource(const Call& call) {
  const std::string arn = Fields(call.input).required_text("ResourceArn", 256);
  const std::string name = arn.substr(arn.rfind('/') + 1);
  const auto is_of = [&](const Kind& kind) { return arn.ends_with(fmt::format(":{}/{}", kind.id, name)); };
  for (const Kind& kind : kinds::jobs) {
    if (is_of(kind)) return kind.arn(call.platform.jobs.get(kind, name).name);
  }
  for (const Kind& kind : kinds::resources) {
    if (is_of(kind)) return kind.arn(call.platform.resources.get(kind, name).name);
  }
  throw InputError("Could not find {}: it is not a kind of resource that Clary has", arn);
}

json::object describe_tags(const Tags& tags) {
  json::array described;
  for (const auto& [key, value] : tags) described.emplace_back(json::object{{"Key", key}, {"Value", value}});
  return {{"Tags", described}};
}

json::object edit_tags(const Call& call) {
  Fields request(call.input);
  const Tags added = read_tags(request);
  Transaction transaction(call.platform.database);
  change_tags(call.platform.database, tagged_resource(call), added, request.texts("TagKeys", 50));
  transaction.commit();
  return describe_tags(added);
}

}  // namespace

void add_tag_operations(Service& service) {
  service.operations["AddTags"] = service.operations["DeleteTags"] = edit_tags;
  service.operations["ListTags"] = [](const Call& call) {
    return describe_tags(tags_of(call.platform.database, tagged_resource(call)));
  };
}

}  // namespace clary::api
