#include "api/service.h"
#include "base/error.h"
#include "platform/fields.h"
#include "platform/identity.h"

namespace clary::api {
namespace {

constexpr std::string_view role_id = "AROACLARY000000000000";
constexpr std::string_view session_name = "local";

// The SageMaker SDK takes its execution role from this answer, and raises unless it is a role.
json::object get_caller_identity(const Call& /*call*/) {
  return {{"UserId", fmt::format("{}:{}", role_id, session_name)},
          {"Account", platform::account_id},
          {"Arn", fmt::format("arn:aws:sts::{}:assumed-role/{}/{}", platform::account_id, platform::role_name,
                              session_name)}};
}

// Roles grant nothing here, so any that a notebook names exists.
json::object get_role(const Call& call) {
  const std::string name = json_member<std::string>(call.input, "RoleName").value_or("");
  if (name.empty()) throw InputError("RoleName is required");
  return {{"Role", json::object{{"Path", "/"},
                                {"RoleName", name},
                                {"RoleId", role_id},
                                {"Arn", fmt::format("arn:aws:iam::{}:role/{}", platform::account_id, name)},
                                {"CreateDate", call.timestamp(0)}}}};
}

// SDK v3 will not train with a role until this says that it may.
json::object simulate_principal_policy(const Call& call) {
  json::array results;
  for (const std::string& action : platform::Fields(call.input).texts("ActionNames", 1000)) {
    results.emplace_back(json::object{{"EvalActionName", action}, {"EvalDecision", "allowed"}});
  }
  return {{"EvaluationResults", results}, {"IsTruncated", false}};
}

}  // namespace

Service sts_service() {
  return {.signing_name = "sts",
          .xml_namespace = "https://sts.amazonaws.com/doc/2011-06-15/",
          .invalid_input_code = "ValidationError",
          .open_to_jobs = true,
          .operations = {{"GetCallerIdentity", get_caller_identity}}};
}

Service iam_service() {
  return {.signing_name = "iam",
          .xml_namespace = "https://iam.amazonaws.com/doc/2010-05-08/",
          .invalid_input_code = "ValidationError",
          .open_to_jobs = true,
          .operations = {{"GetRole", get_role}, {"SimulatePrincipalPolicy", simulate_principal_policy}}};
}

}  // namespace clary::api
