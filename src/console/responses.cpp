#include "console/responses.h"

#include <map>

#include "api/refusals.h"
#include "html/assets.h"
#include "page_files.h"

namespace clary::console {

net::Response guarded(net::Response response, std::string_view policy) {
  response.headers.emplace_back("Content-Security-Policy", policy);
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  response.headers.emplace_back("Referrer-Policy", "no-referrer");
  response.headers.emplace_back("Cache-Control", "no-store");
  return response;
}

net::Response json_response(const json::object& answer) {
  return guarded({.content_type = "application/json", .body = to_json(answer)});
}

net::Response current_failure() {
  const platform::ServiceError refusal = api::current_refusal("BadRequest");
  return guarded(net::error_response(refusal.status, refusal.what()));
}

net::Response page_file(std::string_view path) {
  static const auto files = [] {
    std::map<std::string_view, std::string_view> all{{"shared.css", html::style_sheet()},
                                                     {"chart.js", html::chart_library()},
                                                     {"draw_charts.js", html::chart_drawing()}};
    for (const auto& [name, text] : embedded::page_files) all[name] = text;
    return all;
  }();
  const auto found = files.find(path.empty() ? "index.html" : path);
  if (found == files.end()) throw platform::ServiceError(404, "NotFound", "the console has no such page");
  const std::string type = path.ends_with(".js")    ? "text/javascript"
                           : path.ends_with(".css") ? "text/css"
                                                    : "text/html";
  return guarded({.content_type = type + "; charset=utf-8", .body = std::string(found->second)},
                 "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src "
                 "data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
}

}  // namespace clary::console
