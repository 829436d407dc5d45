#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "train/fine_tune.h"

namespace clary::cli {
namespace {

std::atomic<bool> stop_requested;
std::atomic<int> stop_signal;

void request_stop(int signal) {
  stop_signal = signal;
  stop_requested = true;
}

// A second signal ends the process at once.
void stop_gently_on_signals() {
  struct sigaction action{};
  action.sa_handler = request_stop;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

int train(const train::Options& options) {
  const auto start_listening = []() -> const std::atomic<bool>& {
    stop_gently_on_signals();
    return stop_requested;
  };
  if (train::fine_tune(options, start_listening)) return 0;
  log::info("stopped at a checkpoint; the same command resumes from it");
  return 128 + stop_signal;
}

void compile(const compile::Options& options, bool as_json) {
  const compile::Report report = compile::compile_model(options);
  const compile::Agreement& agreement = report.agreement;
  if (as_json) {
    json::object figures{{"agreement", agreement.share()},
                         {"unit", agreement.unit},
                         {"compared", agreement.compared},
                         {"near_ties", agreement.near_ties},
                         {"wide_layers", json::array(report.wide_layers.begin(), report.wide_layers.end())},
                         {"fp32_bytes", report.fp32_bytes},
                         {"compiled_bytes", report.compiled_bytes},
                         {"speed_up", report.speed_up}};
    if (agreement.cosines) {
      figures["mean_cosine"] = agreement.cosines->mean;
      figures["lowest_cosine"] = agreement.cosines->lowest;
    }
    return print_line(to_json(figures));
  }
  const auto megabytes = [](size_t bytes) { return static_cast<double>(bytes) / 1e6; };
  print_line(fmt::format(
      "agreement  {:.2f}% of {} {} match fp32, in {} inputs kept for the check ({} near-ties left out)",
      100 * agreement.share(), agreement.compared, agreement.unit, report.checked_texts,
      agreement.near_ties));
  if (agreement.cosines) {
    print_line(fmt::format("cosine     {:.5f} on average, and {:.5f} at the lowest", agreement.cosines->mean,
                           agreement.cosines->lowest));
  }
  print_line(
      fmt::format("layers     {} of {} in int8", report.layers - report.wide_layers.size(), report.layers));
  print_line(fmt::format("size       {:.1f} MB, from {:.1f} MB in fp32", megabytes(report.compiled_bytes),
                         megabytes(report.fp32_bytes)));
  print_line(fmt::format("speed-up   {:.1f}x over fp32 on this machine", report.speed_up));
  print_line(fmt::format("saved to   {}", options.output.string()));
}

}  // namespace clary::cli
