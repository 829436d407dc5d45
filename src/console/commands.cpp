#include "console/commands.h"

#include "base/process.h"
#include "console/responses.h"
#include "platform/service_error.h"

namespace clary::console {

void Commands::start(std::vector<std::string> arguments, net::Reply reply,
                     std::function<net::Response()> on_success) {
  constexpr size_t most_at_once = 8;
  static constexpr size_t most_kept = 4096;
  arguments.insert(arguments.begin(), own_executable());
  const std::scoped_lock lock(mutex_);
  running_.remove_if([](const std::future<void>& command) {
    return command.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  if (running_.size() == most_at_once)
    throw platform::ServiceError(429, "Busy", "{} deployments and reports are under way; wait for one to end",
                                 most_at_once);
  running_.push_back(
      std::async(std::launch::async, [arguments = std::move(arguments), reply = std::move(reply),
                                      on_success = std::move(on_success), stop = stopping_.get_token()] {
        try {
          std::string printed;
          // A job's name must not be taken for a file's, and none is here.
          const TemporaryDirectory empty;
          const int exit_code =
              run({.arguments = arguments, .folder = empty.path()}, [&](std::string_view bytes) {
                if (stop.stop_requested()) throw InputError("the server is stopping");
                printed += bytes;
                printed.erase(0, printed.size() - std::min(printed.size(), most_kept));
              });
          if (exit_code != 0) throw InputError("{}", printed);
          reply.send(on_success());
        } catch (const std::exception&) {
          reply.send(current_failure());
        }
      }));
}

}  // namespace clary::console
