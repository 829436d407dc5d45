#include <algorithm>
#include <charconv>

#include "api/sagemaker/operations.h"
#include "base/error.h"
#include "base/unicode.h"
#include "platform/fields.h"

namespace clary::api {
namespace {

using namespace platform;

Listed parse_token(const std::string& token) {
  Listed last;
  const size_t first = token.find('/');
  const size_t second = token.rfind('/');
  if (first == second ||
      std::from_chars(token.data(), token.data() + first, last.created).ptr != token.data() + first)
    throw InputError("NextToken is not valid");
  last.status = token.substr(first + 1, second - first - 1);
  last.name = token.substr(second + 1);
  return last;
}

// As it is stored, though compilation jobs spell theirs in capitals.
std::string read_status(Fields& request, std::initializer_list<std::string_view> statuses) {
  const std::string given = request.text("StatusEquals");
  for (const std::string_view status : statuses) {
    if (fold_case(status) == fold_case(given)) return std::string(status);
  }
  if (!given.empty()) request.fail("StatusEquals", fmt::format("is {}, which is not a status", given));
  return "";
}

}  // namespace

std::string name_in(const Call& call, const Kind& kind) {
  return Fields(call.input).required_text(kind.member("Name"), 63);
}

json::object summarize(const Call& call, const Kind& kind, const Listed& resource) {
  json::object summary{{kind.member("Name"), resource.name},
                       {kind.member("Arn"), kind.arn(resource.name)},
                       {"CreationTime", call.timestamp(resource.created)}};
  if (resource.status.empty()) return summary;
  summary[kind.member("Status")] = resource.status;
  summary["LastModifiedTime"] = call.timestamp(resource.modified);
  return summary;
}

// It holds the last item's sort keys, which stay meaningful if that item is deleted.
std::string token_of(const Listed& last) {
  return fmt::format("{}/{}/{}", last.created, last.status, last.name);
}

ListQuery read_list_query(const Call& call, const Kind& kind,
                          std::initializer_list<std::string_view> statuses) {
  Fields request(call.input);
  const std::string order = request.choice("SortBy", {"CreationTime", "Name", "Status"});
  ListQuery query{.kind = kind,
                  .order = order == "Name"     ? ListQuery::Order::name
                           : order == "Status" ? ListQuery::Order::status
                                               : ListQuery::Order::creation,
                  .descending = request.choice("SortOrder", {"Descending", "Ascending"}) == "Descending",
                  .status = read_status(request, statuses),
                  .name_contains = request.text("NameContains"),
                  .created_after = request.timestamp("CreationTimeAfter").value_or(0),
                  .created_before = request.timestamp("CreationTimeBefore").value_or(INT64_MAX),
                  .modified_after = request.timestamp("LastModifiedTimeAfter").value_or(0),
                  .modified_before = request.timestamp("LastModifiedTimeBefore").value_or(INT64_MAX),
                  .limit = static_cast<int>(request.integer("MaxResults", 1, 100).value_or(10)) + 1};
  if (request.has("NextToken")) query.after = parse_token(request.text("NextToken"));
  request.refuse_others();
  return query;
}

Service sagemaker_service(const std::function<void()>& on_job_change, Endpoints& endpoints) {
  Service service{
      .signing_name = "sagemaker", .target_prefix = "SageMaker", .invalid_input_code = "ValidationException"};
  add_job_operations(service, on_job_change);
  add_endpoint_operations(service, endpoints);
  add_tag_operations(service);
  return service;
}

}  // namespace clary::api
