#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/service.h"
#include "net/http_server.h"
#include "platform/identity.h"
#include "platform/objects/object_store.h"

namespace clary::api {

struct ServerSetup {
  std::string host;
  int port = 0;
  platform::Keys owner;
  // The secret that goes with the access key of a running job or endpoint.
  std::function<std::optional<std::string>(const std::string& access_key)> job_secret;
  // S3 is always there besides these.
  std::vector<Service> services;
  platform::Endpoints& endpoints;
  // Sees each request first, and answers for the safety of those that it takes.
  std::function<std::optional<net::Intake>(const net::Request& head)> pages;
};

// Every service on one port, behind one signature check.
class ApiServer {
 public:
  // Binds; a busy port is an InputError.
  ApiServer(platform::Platform& platform, ServerSetup setup);
  ~ApiServer();

  int port() const;
  void start();
  // Stops accepting, and answers the requests in flight.
  void drain();

 private:
  class Router;
  std::unique_ptr<Router> router_;
};

}  // namespace clary::api
