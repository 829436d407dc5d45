#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/json.h"
#include "base/time.h"

namespace clary::platform {
class Endpoints;
struct Platform;
}  // namespace clary::platform

namespace clary::api {

// One call of a service that speaks AWS's JSON or query protocol.
struct Call {
  platform::Platform& platform;
  // In the JSON protocol's shape. Through the query protocol, every scalar is a string.
  const json::object& input;
  bool is_query = false;

  // A time as this call's protocol writes it.
  json::value timestamp(Milliseconds time) const {
    return is_query ? json::value(format_time(time)) : json::value(static_cast<double>(time) / 1000);
  }
};

struct Service {
  // As in a signature's scope.
  std::string_view signing_name;
  // Before the dot in X-Amz-Target; empty without the JSON protocol.
  std::string_view target_prefix;
  // Empty without the query protocol.
  std::string_view xml_namespace;
  // The code for an InputError that is not a platform::ServiceError.
  std::string_view invalid_input_code;
  // Whether a job's own keys may call it.
  bool open_to_jobs = false;
  std::map<std::string, std::function<json::object(const Call&)>, std::less<>> operations;
};

// `on_job_change` is called after a job is created or told to stop.
Service sagemaker_service(const std::function<void()>& on_job_change, platform::Endpoints& endpoints);
Service logs_service();
Service cloudwatch_service();
Service sts_service();
Service iam_service();

}  // namespace clary::api
