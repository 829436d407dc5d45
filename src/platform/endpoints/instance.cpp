#include "platform/endpoints/instance.h"

#include <algorithm>
#include <condition_variable>

#include "base/hash.h"
#include "base/machine.h"
#include "platform/failure_reason.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;

// Longer than an invocation may take.
constexpr double unhealthy_seconds = 70;
constexpr double most_grace_seconds = 30;
// One that ends this soon, several times running, has failed.
constexpr double short_life_seconds = 10;
constexpr int most_short_lives = 5;

struct Retired {};

}  // namespace

std::string endpoint_log_group(const std::string& endpoint) {
  return kinds::endpoint.log_group() + "/" + endpoint;
}

Instance::Instance(Setup setup)
    : setup_(std::move(setup)),
      id_("i-" + random_id().substr(0, 17)),
      log_stream_(setup_.variant.name + "/" + id_),
      plan_{.model_folder = setup_.model->files(),
            .scratch = setup_.platform.folder.endpoints() / id_,
            .keys = random_keys(),
            .startup_seconds = setup_.variant.startup_seconds},
      client_(plan_.socket()),
      thread_([this](const std::stop_token& destroyed) {
        const std::stop_callback retiring(destroyed, [this] { retire(); });
        run();
        has_ended_ = true;
        setup_.on_change();
      }) {}

std::string Instance::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void Instance::enter(State state, const std::string& failure) {
  {
    const std::scoped_lock lock(mutex_);
    if (state == State::failed) failure_ = failure;
    state_ = state;
  }
  setup_.on_change();
}

void Instance::cancel_if_retired() const {
  if (stop_.stop_requested()) throw Retired{};
}

void Instance::run() {
  std::optional<ProcessLog> log;
  int short_lives = 0;
  for (auto pause = 1s; !stop_.stop_requested();) {
    try {
      if (!log) log.emplace(setup_.platform.logs, endpoint_log_group(setup_.endpoint), log_stream_);
      const Stopwatch life;
      const std::string ending = serve(*log);
      short_lives = life.seconds() < short_life_seconds ? short_lives + 1 : 0;
      if (short_lives >= most_short_lives) throw InputError("The model keeps ending. {}", ending);
      enter(State::starting);
      log->note("Starting the model again. " + ending.substr(0, ending.find(":\n")));
      pause = 1s;
      continue;
    } catch (const Retired&) {
      return;
    } catch (const std::exception& error) {
      const std::string reason = error.what();
      try {
        if (log) log->note(reason.substr(0, reason.find(":\n")));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // On a full disk the reason is still reported.
      }
      enter(State::failed, reason);
    }
    std::unique_lock lock(mutex_);
    std::condition_variable_any().wait_for(lock, stop_.get_token(), pause, [] { return false; });
    pause = std::min<std::chrono::seconds>(2 * pause, 10min);
  }
}

std::shared_ptr<void> Instance::reserve_memory(const Settings& settings, double memory_gb, ProcessLog& log) {
  bool has_said = false;
  for (const Stopwatch waiting; waiting.seconds() < plan_.startup_seconds;
       std::this_thread::sleep_for(100ms)) {
    if (auto reservation = setup_.ledger.reserve_memory(capacity_of(settings), memory_gb)) return reservation;
    if (!std::exchange(has_said, true))
      log.note("Waiting for memory that jobs and other endpoints have reserved.");
    cancel_if_retired();
  }
  throw InputError(
      "Jobs and other endpoints have reserved all the memory; delete an endpoint, or raise memory_gb in {}",
      settings.file.string());
}

std::string Instance::serve(ProcessLog& log) {
  const Heartbeat heartbeat = [this] { cancel_if_retired(); };
  const VariantSpec& variant = setup_.variant;
  const Settings settings = read_settings(setup_.platform.folder.settings_file());
  plan_.model = parse_model_spec(Fields(variant.model));
  const int cores = std::min(reservation_for(variant.instance_type, variant.instance_count, settings).cores,
                             usable_cores());
  plan_.cores = std::max(1, cores / variant.instance_count);
  const double model_gb = setup_.model->stage(setup_.platform, plan_.model, heartbeat);
  const std::shared_ptr<void> reservation = reserve_memory(settings, 0.25 + 2 * model_gb, log);

  ModelServer server(setup_.platform, plan_, client_, log, heartbeat);
  runs_clary_ = server.kind() != ModelServer::Kind::own_server;
  enter(State::ready);
  // If this fails, the files are staged again after a restart.
  [[maybe_unused]] const std::future<void> keeping =
      std::async(std::launch::async, [this] { setup_.model->keep(); });
  while (!stop_.stop_requested()) {
    if (std::optional<std::string> ending = server.watch(100ms)) return std::move(*ending);
    if (server.check_health(2) > unhealthy_seconds) return "It has stopped passing the ping health check";
  }
  server.stop(std::min(most_grace_seconds, settings.stop_grace_seconds));
  throw Retired{};
}

}  // namespace clary::platform
