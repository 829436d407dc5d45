#include "api/sagemaker/runtime.h"

#include "api/refusals.h"
#include "platform/endpoints/endpoints.h"

namespace clary::api {
namespace {

using namespace platform;

constexpr std::string_view prefix = "/endpoints/";
constexpr std::string_view suffix = "/invocations";
constexpr const char* custom_attributes = "X-Amzn-SageMaker-Custom-Attributes";

net::Response error_answer(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const ModelError& error) {
    return {.status = error.status,
            .content_type = "application/json",
            .body = to_json(json::object{{"Message", error.what()},
                                         {"OriginalStatusCode", error.original_status},
                                         {"OriginalMessage", error.original_message},
                                         {"LogStreamArn", error.log_stream_arn}}),
            .headers = {{"x-amzn-ErrorType", error.code}}};
  } catch (const std::exception&) {
    return refusal_response(Protocol::json, current_refusal("ValidationError"), "");
  }
}

// As on AWS, only the API's own headers pass, in either direction.
net::Response answer_of(net::Response given, const std::string& variant) {
  net::Response answer{.content_type = given.content_type,
                       .body = std::move(given.body),
                       .headers = {{"x-Amzn-Invoked-Production-Variant", variant}}};
  if (const std::string_view value = given.header(custom_attributes); !value.empty())
    answer.headers.emplace_back(custom_attributes, value);
  return answer;
}

}  // namespace

bool is_invocation(const net::Request& head) {
  return head.method == "POST" && head.path.starts_with(prefix) &&
         head.path.substr(prefix.size()).ends_with(suffix);
}

void invoke_endpoint(Endpoints& endpoints, net::Request request, std::function<bool()> abandoned,
                     std::function<void(net::Response)> answer) {
  for (const char* name :
       {"Target-Model", "Target-Container-Hostname", "Inference-Component", "Session-Id"}) {
    if (!request.header(fmt::format("X-Amzn-SageMaker-{}", name)).empty())
      throw ServiceError(400, "ValidationError",
                         "X-Amzn-SageMaker-{} is not supported by Clary, whose variants each have one model",
                         name);
  }
  Invocation invocation{
      .endpoint = request.path.substr(prefix.size(), request.path.size() - prefix.size() - suffix.size()),
      .variant = std::string(request.header("X-Amzn-SageMaker-Target-Variant")),
      .call = {.request = {.method = "POST", .path = std::string(suffix), .body = std::move(request.body)},
               .max_response_bytes = max_invocation_bytes,
               .abandoned = std::move(abandoned)},
      .done = [answer = std::move(answer)](net::Response response, const std::string& variant,
                                           const std::exception_ptr& failure) {
        answer(failure ? error_answer(failure) : answer_of(std::move(response), variant));
      }};
  for (const char* name : {"Content-Type", "Accept", custom_attributes, "X-Amzn-SageMaker-Inference-Id"}) {
    if (const std::string_view value = request.header(name); !value.empty())
      invocation.call.request.headers.emplace_back(name, value);
  }
  endpoints.invoke(std::move(invocation));
}

}  // namespace clary::api
