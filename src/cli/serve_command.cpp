#include <algorithm>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "serve/endpoint.h"

namespace clary::cli {
void serve(const ServeOptions& options) {
  const StopSignals signals;
  serve::Endpoint endpoint(options.batching);
  net::ServerOptions server_options = options.server;
  // These threads also tokenize, so there are two even on one core: /ping must not wait for a long text.
  server_options.threads = std::max(2, kernels::cpu_threads() / 4);
  server_options.on_refusal = [&](int status) { endpoint.count_refusal(status); };
  net::HttpServer server(server_options, [&](const net::Request& request, const net::Reply& reply) {
    endpoint.handle(request, reply);
  });

  // Until there are requests to drain, a signal may simply end the process.
  signals.allow(true);
  for (const std::string& model : options.models) endpoint.add_model(model, options.precision);
  signals.allow(false);

  server.start();
  log::info("listening on {}", url_of(server_options.host, server.port()));
  signals.wait();
  log::info("stopping: answering the requests in flight");
  server.drain();
}

}  // namespace clary::cli
