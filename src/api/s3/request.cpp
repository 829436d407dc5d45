#include "api/s3/request.h"

#include <algorithm>

#include "api/numbers.h"
#include "base/unicode.h"
#include "platform/identity.h"

namespace clary::api::s3 {

int Request::page_size(std::string_view name, int most) const {
  if (!query.contains(name)) return most;
  const std::optional<int64_t> wanted = parse_count(parameter(name));
  if (!wanted) throw InputError("{} must be a number from 0 up", name);
  return static_cast<int>(std::min<int64_t>(*wanted, most));
}

std::string Request::listed(const std::string& key) const {
  const std::string encoding = parameter("encoding-type");
  if (!encoding.empty() && encoding != "url") throw InputError("encoding-type can only be url");
  return encoding.empty() ? to_valid_utf8(key) : net::percent_encode_path(key);
}

void throw_not_implemented(std::string_view what) {
  throw ServiceError(501, "NotImplemented", "Clary's S3 does not implement {}", what);
}

void require_only(const json::object& element, const std::vector<std::string_view>& children) {
  for (const auto& child : element) {
    const std::string_view name = child.key();
    if (std::ranges::count(children, name) == 0) throw_not_implemented(fmt::format("the element {}", name));
  }
}

net::Response xml_response(const std::string& root, const json::value& content) {
  return {.content_type = "application/xml",
          .body = to_xml(root, "http://s3.amazonaws.com/doc/2006-03-01/", content, XmlLists::repeated)};
}

json::value unless_empty(std::string_view text) { return text.empty() ? json::value() : json::value(text); }

std::string xml_time(Milliseconds time) { return format_time(time, "%FT%T.000Z"); }

json::object owner() { return {{"ID", platform::account_id}, {"DisplayName", platform::role_name}}; }

std::string quote_etag(const std::string& etag) { return '"' + etag + '"'; }

std::string unquote_etag(std::string_view etag) {
  std::string bare(etag);
  std::erase_if(bare, [](char byte) { return byte == '"' || byte == ' '; });
  return bare;
}

}  // namespace clary::api::s3
