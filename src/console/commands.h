#pragma once

#include <functional>
#include <future>
#include <list>
#include <mutex>

#include "net/http_server.h"

namespace clary::console {

// Runs Clary's own commands for the pages, away from the server's threads, which the commands themselves call
// on.
class Commands {
 public:
  // Ends those that still run.
  ~Commands() { stopping_.request_stop(); }

  // Replies with `on_success`, or with the end of what a failed command printed. A ServiceError if too many
  // are running.
  void start(std::vector<std::string> arguments, net::Reply reply, std::function<net::Response()> on_success);

 private:
  std::stop_source stopping_;
  std::mutex mutex_;
  std::list<std::future<void>> running_;
};

}  // namespace clary::console
