#pragma once

#include <optional>

#include "api/service.h"
#include "console/commands.h"
#include "platform/identity.h"

namespace clary::console {

// The web pages, and what they call. A signed-in page sends its pass in a header and not in a cookie, which
// other sites and other ports of this host could make the browser send.
class Console {
 public:
  // The pages call the operations of `services`. The platform and the endpoints must outlive it.
  Console(platform::Platform& platform, platform::Endpoints& endpoints, std::vector<api::Service> services);

  // Nothing if the request is not for the console.
  std::optional<net::Intake> admit(const net::Request& head);

 private:
  net::Intake route(std::string_view path, const net::Request& head);
  void require_pass(std::string_view pass, std::string_view purpose) const;
  std::string link_to(std::string_view kind, const std::string& name) const;
  net::Intake upload(const std::string& name);
  net::Response download(const std::string& uri);
  void report(const std::string& job, const net::Reply& reply);
  void call(const net::Request& request, const net::Reply& reply);
  void run_command(std::vector<std::string> arguments, const net::Reply& reply,
                   std::function<net::Response()> on_success);

  platform::Platform& platform_;
  platform::Endpoints& endpoints_;
  platform::Keys keys_;
  std::vector<api::Service> services_;
  Commands commands_;
};

}  // namespace clary::console
