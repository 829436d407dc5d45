#include <algorithm>
#include <csignal>

#include "base/log.h"
#include "cli/commands.h"
#include "serve/endpoint.h"

namespace clary::cli {
namespace {

// Threads inherit the mask of the one that starts them.
void mask_stop_signals(int how, sigset_t& signals) {
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

void serve(const ServeOptions& options) {
  sigset_t signals;
  mask_stop_signals(SIG_BLOCK, signals);
  serve::Endpoint endpoint(options.batching);
  net::ServerOptions server_options = options.server;
  // These threads also tokenize, so there are two even on one core: /ping must not wait for a long text.
  server_options.threads = std::max(2, kernels::cpu_threads() / 4);
  server_options.on_refusal = [&](int status) { endpoint.count_refusal(status); };
  net::HttpServer server(server_options, [&](const net::Request& request, const net::Reply& reply) {
    endpoint.handle(request, reply);
  });

  // Until there are requests to drain, a signal may simply end the process.
  mask_stop_signals(SIG_UNBLOCK, signals);
  for (const std::string& model : options.models) endpoint.add_model(model, options.precision);
  mask_stop_signals(SIG_BLOCK, signals);

  server.start();
  const std::string& host = server_options.host;
  log::info("listening on http://{}:{}", host.find(':') == std::string::npos ? host : "[" + host + "]",
            server.port());
  int signal = 0;
  sigwait(&signals, &signal);
  mask_stop_signals(SIG_UNBLOCK, signals);
  log::info("stopping: answering the requests in flight");
  server.drain();
}

}  // namespace clary::cli
