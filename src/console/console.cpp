#include "console/console.h"

#include <algorithm>

#include "api/object_body.h"
#include "api/protocols.h"
#include "api/sagemaker/runtime.h"
#include "console/operations.h"
#include "console/passes.h"
#include "console/responses.h"
#include "platform/common_fields.h"
#include "platform/endpoints/endpoints.h"

namespace clary::console {
namespace {

using namespace platform;

constexpr Milliseconds session_length = Milliseconds{7} * 24 * 3'600'000;
constexpr Milliseconds link_length = 300'000;
constexpr size_t max_upload_bytes = size_t{5} << 30;
constexpr const char* upload_bucket = "clary-console";

net::Intake taking(size_t max_body_bytes, net::Handler handler) {
  return {.max_body_bytes = max_body_bytes,
          .handler = [handler = std::move(handler)](net::Request request, const net::Reply& reply) {
            try {
              handler(std::move(request), reply);
            } catch (const std::exception&) {
              reply.send(current_failure());
            }
          }};
}

net::Intake answering(net::Response response) {
  return {.handler = [response = std::move(response)](const net::Request&, const net::Reply& reply) {
    reply.send(response);
  }};
}

// So that it cannot be taken for an option or a path.
std::string checked_name(const net::Parameters& query, std::string_view key) {
  const json::object names{{key, net::parameter(query, key)}};
  Fields fields(names);
  return resource_name(fields, std::string(key));
}

}  // namespace

Console::Console(Platform& platform, Endpoints& endpoints, std::vector<api::Service> services)
    : platform_(platform),
      endpoints_(endpoints),
      keys_(platform.folder.owner_keys()),
      services_(std::move(services)) {
  const auto make_link = [this](const api::Call& call) {
    Fields request(call.input);
    return json::object{{"link", link_to(request.choice("kind", {"download", "report"}),
                                         request.required_text("name", 2048))}};
  };
  services_.push_back(
      {.signing_name = "console",
       .target_prefix = "Console",
       .operations = {{"Browse", browse},
                      {"Preview", preview},
                      {"TensorHistory", tensor_history},
                      {"MakeLink", make_link},
                      {"Traffic", [this](const api::Call& call) { return traffic_of(call, endpoints_); }}}});
}

std::optional<net::Intake> Console::admit(const net::Request& head) {
  const bool is_visit = head.method == "GET" && head.query.empty() && head.header("Authorization").empty() &&
                        head.header("Accept").starts_with("text/html");
  if (is_visit && (head.path == "/" || head.path + "/" == root_path))
    return answering(guarded({.status = 302, .headers = {{"Location", std::string(root_path)}}}));
  // No bucket's name has an underscore.
  if (!head.path.starts_with(root_path)) return std::nullopt;
  try {
    return route(std::string_view(head.path).substr(root_path.size()), head);
  } catch (const std::exception&) {
    throw net::Rejection{current_failure()};
  }
}

net::Intake Console::route(std::string_view path, const net::Request& head) {
  const net::Parameters query = net::parse_parameters(head.query);
  const std::string name = net::parameter(query, "name");
  if (head.method != "POST") {
    if (path != "download" && path != "report") return answering(page_file(path));
    require_pass(net::parameter(query, "pass"), fmt::format("{} {}", path, name));
    if (path == "download") return answering(download(name));
    return taking(0, [this, job = checked_name(query, "name")](const net::Request&, const net::Reply& reply) {
      report(job, reply);
    });
  }
  require_pass(head.header("X-Clary-Pass"), path == "sign-in" ? path : "session");
  if (path == "sign-in")
    return answering(
        json_response({{"pass", make_pass(keys_, "session", now_in_milliseconds() + session_length)}}));
  if (path == "upload") return upload(name);
  if (path == "call") return taking(1 << 20, std::bind_front(&Console::call, this));
  const std::string endpoint = checked_name(query, "name");
  if (path == "invoke") {
    return taking(max_invocation_bytes, [this, endpoint](net::Request request, const net::Reply& reply) {
      request.path = fmt::format("/endpoints/{}/invocations", endpoint);
      api::invoke_endpoint(
          endpoints_, std::move(request), [reply] { return reply.abandoned(); },
          [reply](net::Response response) { reply.send(guarded(std::move(response))); });
    });
  }
  if (path != "deploy" && path != "delete-endpoint")
    throw ServiceError(404, "NotFound", "the console has no such action");
  std::vector<std::string> arguments{"endpoints", "rm", endpoint};
  if (path == "deploy") {
    const std::string job = checked_name(query, "job");
    arguments = {"deploy", job, "--name", endpoint};
  }
  return taking(0, [this, arguments](const net::Request&, const net::Reply& reply) {
    run_command(arguments, reply, [] { return json_response({}); });
  });
}

void Console::require_pass(std::string_view pass, std::string_view purpose) const {
  if (!allows(keys_, pass, purpose, now_in_milliseconds()))
    throw ServiceError(401, "Unauthorized",
                       "this link or sign-in is not valid, or no longer; `clary console` prints a new one");
}

std::string Console::link_to(std::string_view kind, const std::string& name) const {
  return fmt::format("{}?name={}&pass={}", kind, net::percent_encode(name),
                     make_pass(keys_, fmt::format("{} {}", kind, name), now_in_milliseconds() + link_length));
}

net::Intake Console::upload(const std::string& name) {
  platform_.objects.create_bucket(upload_bucket);
  // A folder each, so that no upload replaces another or is the prefix of one.
  const Location target{upload_bucket,
                        fmt::format("uploads/{}-{}/{}", format_time(now_in_milliseconds(), "%Y%m%d-%H%M%S"),
                                    random_id().substr(0, 6), fs::path(name).filename().string())};
  const auto writer = std::make_shared<BlobWriter>(platform_.objects.begin_write(target));
  net::Intake intake =
      taking(max_upload_bytes, [this, target, writer](const net::Request&, const net::Reply& reply) {
        platform_.objects.finish_write(target, *writer, {});
        reply.send(json_response({{"uri", target.uri()}}));
      });
  intake.sink = [writer](std::string_view bytes) {
    try {
      writer->write(bytes);
    } catch (const std::exception&) {
      throw net::Rejection{current_failure()};
    }
  };
  return intake;
}

net::Response Console::download(const std::string& uri) {
  const Location location = Location::parse(uri);
  const auto reader = std::make_shared<ObjectReader>(platform_.objects.open(location));
  return guarded({.content_type = "application/octet-stream",
                  .headers = {{"Content-Disposition",
                               "attachment; filename*=UTF-8''" +
                                   net::percent_encode(fs::path(location.key).filename().string())}},
                  .file_body = api::object_body(reader, 0, reader->object().info.size)});
}

// Made afresh and in another process, from the job's records; a page that the job stored is only ever
// downloaded.
void Console::report(const std::string& job, const net::Reply& reply) {
  const auto folder = std::make_shared<TemporaryDirectory>();
  run_command({"report", job, "--output", folder->path() / "report.html"}, reply, [folder] {
    return guarded(
        {.content_type = "text/html; charset=utf-8", .body = read_file(folder->path() / "report.html")},
        "sandbox allow-scripts");
  });
}

void Console::call(const net::Request& request, const net::Reply& reply) {
  const std::string_view target = request.header("X-Amz-Target");
  const auto service =
      std::ranges::find(services_, target.substr(0, target.rfind('.')), &api::Service::target_prefix);
  if (service == services_.end()) throw InputError("the console has no such service");
  reply.send(guarded(api::answer_json(*service, platform_, request)));
}

void Console::run_command(std::vector<std::string> arguments, const net::Reply& reply,
                          std::function<net::Response()> on_success) {
  arguments.push_back("--data-dir=" + platform_.folder.path().string());
  commands_.start(std::move(arguments), reply, std::move(on_success));
}

}  // namespace clary::console
