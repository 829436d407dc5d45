#include <iostream>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"
#include "cli/deployment.h"
#include "cli/server_commands.h"
#include "cli/terminal.h"

namespace clary::cli {
namespace {

namespace kinds = platform::kinds;

std::string content_type_of(const fs::path& file) {
  static const std::map<std::string, std::string> types{{".csv", "text/csv"},
                                                        {".jsonl", "application/jsonlines"},
                                                        {".ndjson", "application/jsonlines"},
                                                        {".txt", "text/plain"},
                                                        {".npy", "application/x-npy"},
                                                        {".jpg", "image/jpeg"},
                                                        {".jpeg", "image/jpeg"},
                                                        {".png", "image/png"}};
  const auto found = types.find(fold_case(file.extension().string()));
  return found == types.end() ? "application/json" : found->second;
}

std::string body_of(const InvokeOptions& options) {
  if (options.texts.empty() == options.file.empty())
    throw InputError("give texts, or a request's body with --input");
  if (options.file == "-") return {std::istreambuf_iterator<char>(std::cin), {}};
  if (!options.file.empty()) return read_file(options.file);
  for (const std::string& text : options.texts) require_utf8(text, "a text");
  const std::string& first = options.texts[0];
  if (options.texts.size() > 1 && !options.content_type.empty() && options.content_type != "application/json")
    throw InputError("several texts are sent as JSON; with --content-type, give one text or --input");
  if (options.texts.size() > 1)
    return to_json(json::object{{"inputs", json::array(options.texts.begin(), options.texts.end())}});
  return !options.content_type.empty() || first.starts_with('{') ? first
                                                                 : to_json(json::object{{"inputs", first}});
}

}  // namespace

void list_endpoints(const ResourceOptions& options) {
  const json::array endpoints =
      ServerClient(options.data_folder).list(kinds::endpoint, "Endpoints", options.status, options.limit);
  if (options.as_json) return print_line(to_json(endpoints));
  if (endpoints.empty()) return log::info("no endpoints; start one with `clary deploy`");
  Table rows{{"NAME", "STATUS", "CREATED"}};
  for (const json::value& endpoint : endpoints)
    rows.push_back({text_of(endpoint.at("EndpointName")), text_of(endpoint.at("EndpointStatus")),
                    time_of(endpoint.at("CreationTime"))});
  print_table(rows);
}

void describe_endpoint(const ResourceOptions& options) {
  json::object endpoint =
      ServerClient(options.data_folder).call_on(kinds::endpoint, "Describe", options.names.at(0));
  if (options.as_json) return print_line(to_json(endpoint));
  print_table({{"name", text_of(endpoint.at("EndpointName"))},
               {"status", text_of(endpoint.at("EndpointStatus"))},
               {"configuration", text_of(endpoint.at("EndpointConfigName"))},
               {"created", time_of(endpoint.at("CreationTime"))},
               {"changed", time_of(endpoint.at("LastModifiedTime"))}});
  if (const json::array* variants = endpoint["ProductionVariants"].if_array()) {
    Table rows{{"NAME", "WEIGHT", "READY", "MODEL", "IMAGE"}};
    for (const json::value& variant : *variants) {
      rows.push_back(
          {text_of(variant.at("VariantName")), text_of(variant.at("CurrentWeight")),
           text_of(variant.at("CurrentInstanceCount")) + " of " + text_of(variant.at("DesiredInstanceCount")),
           text_of(variant.at("ClaryModelName")),
           text_of(variant.at("DeployedImages").at(0).at("SpecifiedImage"))});
    }
    print_section("Variants", rows);
  }
  if (endpoint.contains("FailureReason")) print_section("Failure", {{text_of(endpoint.at("FailureReason"))}});
}

void print_endpoint_logs(const ResourceOptions& options) {
  const ServerClient server(options.data_folder);
  const std::string& name = options.names.at(0);
  // A log outlasts its endpoint, and an earlier one may have had the name.
  const std::optional<json::object> endpoint = server.find(kinds::endpoint, name);
  LogPrinter printer = endpoint_log_printer(name, endpoint ? endpoint->at("CreationTime") : json::value(0));
  printer.as_json = options.as_json;
  for (printer.print_new_lines(server); options.follow; printer.print_new_lines(server))
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
}

void remove_endpoints(const ResourceOptions& options) {
  const ServerClient server(options.data_folder);
  act_on_each(options.names, "removed", options.as_json, [&](const std::string& name) {
    const std::string config =
        text_of(server.call_on(kinds::endpoint, "Describe", name).at("EndpointConfigName"));
    server.call_on(kinds::endpoint, "Delete", name);
    remove_deployment(server, options.data_folder, config);
  });
}

void invoke(const InvokeOptions& options) {
  net::Request request{
      .path = fmt::format("/endpoints/{}/invocations", options.endpoint),
      .body = body_of(options),
      .headers = {{"Content-Type",
                   options.content_type.empty() ? content_type_of(options.file) : options.content_type}}};
  if (!options.accept.empty()) request.headers.emplace_back("Accept", options.accept);
  if (!options.variant.empty())
    request.headers.emplace_back("X-Amzn-SageMaker-Target-Variant", options.variant);
  const net::Response response = ServerClient(options.data_folder).post("sagemaker", std::move(request));
  if (const std::string_view note = response.header("X-Amzn-SageMaker-Custom-Attributes"); !note.empty())
    log::info("{}", printable(note));
  const bool is_text =
      response.content_type.starts_with("text/") || response.content_type.find("json") != std::string::npos;
  is_text && !response.body.ends_with('\n')
      ? print_line(response.body)
      : void(std::fwrite(response.body.data(), 1, response.body.size(), stdout));
}

}  // namespace clary::cli
