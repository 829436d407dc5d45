#include "net/http.h"

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/json/object.hpp>

#include "base/json.h"
#include "base/unicode.h"

namespace clary::net {
namespace {

std::string_view find_header(const Headers& headers, std::string_view name) {
  for (const auto& [key, value] : headers) {
    if (boost::beast::iequals(key, name)) return value;
  }
  return {};
}

}  // namespace

std::string_view Request::header(std::string_view name) const { return find_header(headers, name); }

std::string_view Response::header(std::string_view name) const { return find_header(headers, name); }

std::string_view reason_phrase(int status) {
  return boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(status));
}

Response error_response(int status, std::string_view message) {
  std::string type(reason_phrase(status));
  std::erase(type, ' ');
  return {
      .status = status,
      .content_type = "application/json",
      .body = to_json(json::object{{"code", status}, {"type", type}, {"message", to_valid_utf8(message)}})};
}

}  // namespace clary::net
