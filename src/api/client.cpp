#include "api/client.h"

#include "base/time.h"
#include "net/aws_signing.h"
#include "net/http_client.h"
#include "platform/service_error.h"

namespace clary::api {

json::object call_service(const std::string& endpoint, const platform::Keys& keys,
                          std::string_view signing_name, const std::string& target,
                          const json::object& input) {
  const size_t host_start = endpoint.find("://") + 3;
  const std::string origin = endpoint.substr(0, endpoint.find('/', host_start));
  const std::string time = format_time(now_in_milliseconds(), net::sigv4_time_format);
  net::Request request{.method = "POST",
                       .path = "/",
                       .body = to_json(input),
                       .headers = {{"Host", origin.substr(host_start)},
                                   {"Content-Type", "application/x-amz-json-1.1"},
                                   {"X-Amz-Date", time},
                                   {"X-Amz-Target", target}}};
  const net::Signer signer(keys.secret_key, {time, std::string(platform::region), std::string(signing_name)});
  request.headers.emplace_back("Authorization", signer.authorization(keys.access_key, request));

  // Kept, so that following a log reuses one connection.
  thread_local net::HttpClient client({.timeout = std::chrono::minutes(2), .use_proxy = false});
  const net::Response response = client.post(origin + "/", request.headers, request.body);
  json::value answer = parse_json(response.body, fmt::format("the answer from {}", origin));
  if (!answer.is_object()) throw Error("the answer from {} is not a JSON object", origin);
  if (response.status == 200) return std::move(answer.get_object());
  const auto member = [&](std::string_view name) {
    return json_member<std::string>(answer.get_object(), name).value_or("");
  };
  throw platform::ServiceError(response.status, member("__type"), "{}", member("message"));
}

}  // namespace clary::api
