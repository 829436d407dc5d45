#include "api/refusals.h"

#include <algorithm>
#include <map>

#include "api/xml.h"
#include "base/log.h"
#include "base/unicode.h"

namespace clary::api {
namespace {

struct Wording {
  int status;
  std::string_view code;
};

Wording wording_for(Protocol protocol, const platform::ServiceError& refusal) {
  struct Others {
    Wording json;
    Wording query;
  };
  static const std::map<std::string_view, Others> by_s3_code{
      {"AccessDenied", {{400, "AccessDeniedException"}, {403, "AccessDenied"}}},
      {"AuthorizationHeaderMalformed", {{400, "IncompleteSignatureException"}, {400, "IncompleteSignature"}}},
      {"InternalError", {{500, "InternalFailure"}, {500, "InternalFailure"}}},
      {"InvalidAccessKeyId", {{400, "UnrecognizedClientException"}, {403, "InvalidClientTokenId"}}},
      {"MissingAuthenticationToken",
       {{400, "MissingAuthenticationTokenException"}, {403, "MissingAuthenticationToken"}}},
      {"RequestTimeTooSkewed", {{400, "InvalidSignatureException"}, {403, "SignatureDoesNotMatch"}}},
      {"SignatureDoesNotMatch", {{400, "InvalidSignatureException"}, {403, "SignatureDoesNotMatch"}}},
      {"UnknownOperation", {{400, "UnknownOperationException"}, {400, "InvalidAction"}}},
  };
  if (protocol == Protocol::s3 && refusal.code == "MissingAuthenticationToken") return {403, "AccessDenied"};
  const auto found = by_s3_code.find(refusal.code);
  if (protocol == Protocol::s3 || found == by_s3_code.end()) return {refusal.status, refusal.code};
  return protocol == Protocol::json ? found->second.json : found->second.query;
}

// A message may quote the request, and XML has no way to write most control characters.
std::string printable(std::string_view message) {
  std::string text = to_valid_utf8(message);
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' && byte != '\n'; }, '?');
  return text;
}

}  // namespace

Protocol apparent_protocol(const net::Request& head) {
  if (!head.header("X-Amz-Target").empty() || !head.header("smithy-protocol").empty()) return Protocol::json;
  const bool is_form = head.header("Content-Type").starts_with("application/x-www-form-urlencoded");
  return head.path == "/" && (is_form || head.query.find("Action=") != std::string::npos) ? Protocol::query
                                                                                          : Protocol::s3;
}

platform::ServiceError current_refusal(std::string_view invalid_input_code) {
  try {
    throw;
  } catch (const platform::ServiceError& refusal) {
    return refusal;
  } catch (const InputError& error) {
    return {400, std::string(invalid_input_code), "{}", error.what()};
  } catch (const std::exception& error) {
    log::warning("a request failed: {}", error.what());
    return {500, "InternalError", "{}", error.what()};
  }
}

net::Response refusal_response(Protocol protocol, const platform::ServiceError& refusal,
                               const std::string& request_id) {
  const auto [status, code] = wording_for(protocol, refusal);
  const std::string message = printable(refusal.what());
  const std::string_view fault = status < 500 ? "Sender" : "Receiver";
  if (protocol == Protocol::json) {
    // Clients of a service that once spoke the query protocol look for the code in the header.
    return {.status = status,
            .content_type = "application/x-amz-json-1.1",
            .body = to_json(json::object{{"__type", code}, {"message", message}}),
            .headers = {{"x-amzn-query-error", fmt::format("{};{}", code, fault)},
                        {"x-amzn-ErrorType", std::string(code)}}};
  }
  const json::object in_s3{{"Code", code}, {"Message", message}, {"RequestId", request_id}};
  const json::object in_query{{"Error", json::object{{"Type", fault}, {"Code", code}, {"Message", message}}},
                              {"RequestId", request_id}};
  return {.status = status,
          .content_type = "application/xml",
          .body = protocol == Protocol::s3 ? to_xml("Error", "", in_s3, XmlLists::repeated)
                                           : to_xml("ErrorResponse", "", in_query, XmlLists::members)};
}

}  // namespace clary::api
