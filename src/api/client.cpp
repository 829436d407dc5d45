#include "api/client.h"

#include "base/time.h"
#include "net/aws_signing.h"
#include "net/http_client.h"
#include "platform/service_error.h"

namespace clary::api {

net::Response post_signed(const std::string& endpoint, const platform::Keys& keys,
                          std::string_view signing_name, net::Request request) {
  const size_t host_start = endpoint.find("://") + 3;
  const std::string origin = endpoint.substr(0, endpoint.find('/', host_start));
  const std::string time = format_time(now_in_milliseconds(), net::sigv4_time_format);
  request.method = "POST";
  request.headers.insert(request.headers.end(), {{"Host", origin.substr(host_start)}, {"X-Amz-Date", time}});
  const net::Signer signer(keys.secret_key, {time, std::string(platform::region), std::string(signing_name)});
  request.headers.emplace_back("Authorization", signer.authorization(keys.access_key, request));

  // Kept, so that following a log reuses one connection.
  thread_local net::HttpClient client({.timeout = std::chrono::minutes(2), .use_proxy = false});
  net::Response response =
      client.post(origin + net::percent_encode_path(request.path), request.headers, request.body);
  if (response.status == 200) return response;
  const json::value answer = parse_json(response.body, fmt::format("the answer from {}", origin));
  if (!answer.is_object()) throw Error("the answer from {} is not a JSON object", origin);
  const json::object& refusal = answer.get_object();
  throw platform::ServiceError(
      response.status, std::string(response.header("x-amzn-ErrorType")), "{}",
      json_member<std::string>(refusal, refusal.contains("Message") ? "Message" : "message").value_or(""));
}

}  // namespace clary::api
