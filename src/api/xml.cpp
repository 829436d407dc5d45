#include "api/xml.h"

#include <pugixml.hpp>

#include <sstream>

#include "platform/service_error.h"

namespace clary::api {
namespace {

[[noreturn]] void throw_malformed(std::string_view reason) {
  throw platform::ServiceError(400, "MalformedXML", "the request's XML is not as expected: {}", reason);
}

void append(pugi::xml_node parent, const char* name, const json::value& value, XmlLists lists) {
  if (value.is_null()) return;
  if (value.is_array()) {
    const bool repeated = lists == XmlLists::repeated;
    const pugi::xml_node holder = repeated ? parent : parent.append_child(name);
    for (const json::value& item : value.get_array()) append(holder, repeated ? name : "member", item, lists);
  } else if (value.is_object()) {
    const pugi::xml_node element = parent.append_child(name);
    for (const auto& member : value.get_object()) append(element, member.key_c_str(), member.value(), lists);
  } else {
    parent.append_child(name).text() =
        value.is_string() ? value.get_string().c_str() : to_json(value).c_str();
  }
}

json::object children_of(pugi::xml_node element, int depth) {
  if (depth > max_json_depth) throw_malformed("it is nested too deeply");
  json::object children;
  for (const pugi::xml_node child : element.children()) {
    if (child.type() != pugi::node_element) continue;
    json::value& siblings = children[child.name()];
    if (siblings.is_null()) siblings.emplace_array();
    json::object inner = children_of(child, depth + 1);
    siblings.get_array().push_back(inner.empty() ? json::value(child.text().get())
                                                 : json::value(std::move(inner)));
  }
  return children;
}

}  // namespace

std::string to_xml(const std::string& root, std::string_view xml_namespace, const json::value& content,
                   XmlLists lists) {
  pugi::xml_document document;
  append(document, root.c_str(), content, lists);
  if (!xml_namespace.empty())
    document.first_child().append_attribute("xmlns") = std::string(xml_namespace).c_str();
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return std::move(text).str();
}

json::object parse_xml(std::string_view text, std::string_view root) {
  pugi::xml_document document;
  const pugi::xml_parse_result result =
      document.load_buffer(text.data(), text.size(), pugi::parse_default | pugi::parse_ws_pcdata_single);
  if (!result) throw_malformed(result.description());
  if (document.document_element().name() != root) throw_malformed(fmt::format("its root is not {}", root));
  return children_of(document.document_element(), 1);
}

std::string xml_text(const json::object& element, std::string_view name) {
  const json::value* found = element.if_contains(name);
  if (found == nullptr) return "";
  const json::array& texts = found->as_array();
  if (texts.size() != 1 || !texts[0].is_string()) throw_malformed(fmt::format("{} must be one text", name));
  return std::string(texts[0].get_string());
}

std::vector<json::object> xml_children(const json::object& element, std::string_view name) {
  std::vector<json::object> children;
  if (!element.contains(name)) return children;
  for (const json::value& child : element.at(name).as_array()) {
    if (!child.is_object()) throw_malformed(fmt::format("a {} is empty", name));
    children.push_back(child.get_object());
  }
  return children;
}

}  // namespace clary::api
