#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace clary::api {

// How an array is written: its element repeated, as S3 does, or as <member> children of one element.
enum class XmlLists { repeated, members };

// A document with an element for each member. Null members are left out.
std::string to_xml(const std::string& root, std::string_view xml_namespace, const json::value& content,
                   XmlLists lists);

// The children of a document's root, in which every member is an array: of strings for elements that
// hold text, of such objects for the others. Anything else is a MalformedXML error.
json::object parse_xml(std::string_view text, std::string_view root);

// The text of the one child with this name; empty if there is none.
std::string xml_text(const json::object& element, std::string_view name);
// The children with this name, which must have children themselves.
std::vector<json::object> xml_children(const json::object& element, std::string_view name);

}  // namespace clary::api
