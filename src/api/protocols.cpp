#include "api/protocols.h"

#include <algorithm>
#include <ranges>

#include "api/xml.h"
#include "base/unicode.h"
#include "platform/service_error.h"

namespace clary::api {
namespace {

using platform::ServiceError;

const auto& find_operation(const Service& service, std::string_view name) {
  const auto found = service.operations.find(name);
  if (found == service.operations.end()) {
    throw ServiceError(400, "UnknownOperation", "Clary does not have the operation {}:{}",
                       service.signing_name, name);
  }
  return found->second;
}

// Turns each {"member": {"1": a, "2": b}} into [a, b].
void make_lists(json::value& value) {
  json::object* members = value.if_object();
  if (members == nullptr) return;
  for (auto& member : *members) make_lists(member.value());
  json::value* numbered = members->if_contains("member");
  if (numbered == nullptr || !numbered->is_object()) return;
  json::array list;
  while (json::value* item = numbered->get_object().if_contains(std::to_string(list.size() + 1))) {
    list.push_back(std::move(*item));
  }
  if (members->size() > 1 || list.size() != numbered->get_object().size()) {
    throw InputError("the members of a list must be numbered from 1, without gaps");
  }
  value = std::move(list);
}

}  // namespace

json::object form_to_json(const net::Parameters& form) {
  json::object input;
  for (const auto& [name, text] : form) {
    require_utf8(name + text, "the form");
    if (std::ranges::count(name, '.') >= max_json_depth) throw InputError("{} is nested too deeply", name);
    const size_t first_dot = std::min(name.find('.'), name.size());
    json::value* place = &input[name.substr(0, first_dot)];
    for (const auto step :
         std::views::split(std::string_view(name).substr(first_dot), '.') | std::views::drop(1)) {
      if (place->is_null()) place->emplace_object();
      // Names come in order, so a value is always met before what would lie inside it.
      if (!place->is_object()) throw InputError("{} lies inside a parameter that has a value", name);
      place = &place->get_object()[std::string_view(step.begin(), step.end())];
    }
    *place = text;
  }
  for (auto& member : input) make_lists(member.value());
  return input;
}

net::Response answer_json(const Service& service, platform::Platform& platform, const net::Request& request) {
  const std::string_view target = request.header("X-Amz-Target");
  const size_t dot = target.rfind('.');
  const bool is_ours = dot != std::string::npos && !service.target_prefix.empty() &&
                       target.substr(0, dot) == service.target_prefix;
  if (!is_ours) {
    throw ServiceError(400, "UnknownOperation", "{} is not an operation of {}", target, service.signing_name);
  }
  const auto& operation = find_operation(service, target.substr(dot + 1));
  json::value input = json::object();
  try {
    if (!request.body.empty()) input = parse_json(request.body, "the request");
    if (!input.is_object()) throw InputError("the request must be a JSON object");
  } catch (const InputError& error) {
    throw ServiceError(400, "SerializationException", "{}", error.what());
  }
  const bool is_older = request.header("Content-Type").starts_with("application/x-amz-json-1.0");
  return {.content_type = is_older ? "application/x-amz-json-1.0" : "application/x-amz-json-1.1",
          .body = to_json(operation({.platform = platform, .input = input.get_object()}))};
}

net::Response answer_query(const Service& service, platform::Platform& platform, const net::Request& request,
                           const std::string& request_id) {
  if (service.xml_namespace.empty()) {
    throw ServiceError(400, "UnknownOperation", "{} does not speak the query protocol", service.signing_name);
  }
  net::Parameters form = net::parse_parameters(request.query + "&" + request.body);
  const std::string action = net::parameter(form, "Action");
  const auto& operation = find_operation(service, action);
  form.erase("Action");
  form.erase("Version");
  json::object answer;
  answer[action + "Result"] =
      operation({.platform = platform, .input = form_to_json(form), .is_query = true});
  answer["ResponseMetadata"] = json::object{{"RequestId", request_id}};
  return {.content_type = "text/xml",
          .body = to_xml(action + "Response", service.xml_namespace, answer, XmlLists::members)};
}

}  // namespace clary::api
