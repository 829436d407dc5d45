#include "api/api_server.h"

#include <algorithm>

#include "api/numbers.h"
#include "api/protocols.h"
#include "api/refusals.h"
#include "api/s3/exchange.h"
#include "api/sagemaker/jumpstart.h"
#include "api/sagemaker/runtime.h"
#include "api/signature.h"
#include "net/http_server.h"
#include "platform/endpoints/router.h"

namespace clary::api {
namespace {

using platform::ServiceError;

// Handlers wait for the disk, so there are more of them than cores.
constexpr int server_threads = 16;
// Of any request but an upload to S3.
constexpr int64_t max_call_bytes = 4 << 20;

// How one request is answered and refused.
struct Envelope {
  Protocol protocol;
  std::string_view invalid_input_code = "InvalidArgument";
  std::string request_id = random_id();

  net::Response seal(net::Response response) const {
    response.headers.emplace_back(protocol == Protocol::s3 ? "x-amz-request-id" : "x-amzn-RequestId",
                                  request_id);
    // An object may be a web page, and must not act as a page of this server.
    response.headers.emplace_back("X-Content-Type-Options", "nosniff");
    response.headers.emplace_back("Content-Security-Policy", "sandbox");
    return response;
  }

  // For the exception being handled.
  net::Response refusal() const {
    return seal(refusal_response(protocol, current_refusal(invalid_input_code), request_id));
  }

  net::Handler handler(std::function<net::Response(const net::Request&)> answer) const {
    return [*this, answer = std::move(answer)](const net::Request& request, const net::Reply& reply) {
      try {
        reply.send(seal(answer(request)));
      } catch (const std::exception&) {
        reply.send(refusal());
      }
    };
  }
};

void refuse_cross_site(const net::Request& head) {
  const std::string_view origin = head.header("Origin");
  const std::string_view site = head.header("Sec-Fetch-Site");
  const size_t scheme_end = origin.find("://");
  const bool is_own_origin =
      scheme_end != std::string::npos && origin.substr(scheme_end + 3) == head.header("Host");
  if ((!origin.empty() && !is_own_origin) || site == "cross-site" || site == "same-site") {
    throw ServiceError(403, "AccessDenied", "requests made by another site's pages are refused");
  }
}

// The HTTP server enforces the limit too, but not in the words of the protocol.
void refuse_large_body(const net::Request& head, Protocol protocol, int64_t limit = max_call_bytes) {
  if (parse_count(head.header("Content-Length")).value_or(0) <= limit) return;
  const bool is_s3 = protocol == Protocol::s3;
  throw ServiceError(is_s3 ? 400 : 413,
                     is_s3                 ? "MaxMessageLengthExceeded"
                     : is_invocation(head) ? "ValidationError"
                                           : "RequestEntityTooLarge",
                     "the request's body is larger than the limit of {} bytes", limit);
}

}  // namespace

class ApiServer::Router {
 public:
  Router(platform::Platform& platform, ServerSetup setup)
      : platform_(platform),
        setup_(std::move(setup)),
        http_({.host = setup_.host, .port = setup_.port, .threads = server_threads, .max_connections = 4096},
              [this](const net::Request& head) { return admit(head); }) {}

  net::HttpServer& http() { return http_; }

 private:
  net::Intake admit(const net::Request& head) {
    if (std::optional<net::Intake> page = setup_.pages ? setup_.pages(head) : std::nullopt)
      return *std::move(page);
    Envelope envelope{.protocol = apparent_protocol(head)};
    try {
      Signature signature(head);
      const bool is_s3 = signature.scope().service == "s3";
      if (is_s3 || envelope.protocol == Protocol::s3)
        envelope.protocol = is_s3 ? Protocol::s3 : Protocol::json;
      refuse_cross_site(head);
      std::string secret_key = find_secret(signature.access_key());
      signature.check_claims(head, now_in_milliseconds());
      if (signature.scope().service == "sagemaker" && is_invocation(head))
        return admit_invocation(head, std::move(signature), envelope);
      return is_s3 ? admit_s3(head, signature, secret_key, envelope)
                   : admit_call(head, std::move(signature), std::move(secret_key), envelope);
    } catch (const std::exception&) {
      throw net::Rejection{envelope.refusal()};
    }
  }

  std::string find_secret(const std::string& access_key) const {
    if (access_key == setup_.owner.access_key) return setup_.owner.secret_key;
    if (auto secret = setup_.job_secret ? setup_.job_secret(access_key) : std::nullopt)
      return std::move(*secret);
    throw ServiceError(403, "InvalidAccessKeyId",
                       "the access key is not one of this server's; `clary env` gives clients its keys");
  }

  net::Intake admit_s3(const net::Request& head, const Signature& signature, const std::string& secret_key,
                       const Envelope& envelope) {
    if (asks_for_jumpstart_catalogue(head)) {
      signature.verify(head, secret_key, head.header("x-amz-content-sha256"));
      return {.max_body_bytes = 0,
              .handler = envelope.handler([](const net::Request&) { return jumpstart_catalogue(); })};
    }
    const auto exchange = std::make_shared<s3::Exchange>(platform_.objects, head, signature, secret_key);
    net::Intake intake{.max_body_bytes = max_call_bytes,
                       .handler = envelope.handler([exchange](const net::Request& request) {
                         return exchange->finish(request.body);
                       })};
    if (!exchange->is_upload()) {
      refuse_large_body(head, Protocol::s3);
      return intake;
    }
    // The exchange holds the content to its limit. This leaves room for aws-chunked framing.
    intake.max_body_bytes = 2 * s3::max_upload_bytes;
    intake.sink = [exchange, envelope](std::string_view bytes) {
      try {
        exchange->receive(bytes);
      } catch (const std::exception&) {
        throw net::Rejection{envelope.refusal()};
      }
    };
    return intake;
  }

  // These signatures cover the body itself, so only the key and the time are known to be good so far.
  net::Intake admit_call(const net::Request& head, Signature signature, std::string secret_key,
                         Envelope envelope) {
    refuse_large_body(head, envelope.protocol);
    const auto found = std::ranges::find(setup_.services, signature.scope().service, &Service::signing_name);
    const Service* service = found == setup_.services.end() ? nullptr : &*found;
    if (service != nullptr) envelope.invalid_input_code = service->invalid_input_code;
    return {.max_body_bytes = max_call_bytes,
            .handler = envelope.handler([this, service, envelope, signature = std::move(signature),
                                         secret_key = std::move(secret_key)](const net::Request& request) {
              signature.verify(request, secret_key, to_hex(hash_of(HashKind::sha256, request.body)));
              require_route(service, signature, request);
              return envelope.protocol == Protocol::query
                         ? answer_query(*service, platform_, request, envelope.request_id)
                         : answer_json(*service, platform_, request);
            })};
  }

  net::Intake admit_invocation(const net::Request& head, Signature signature, const Envelope& envelope) {
    if (signature.access_key() != setup_.owner.access_key)
      throw ServiceError(403, "AccessDenied", "a job's keys cannot invoke endpoints");
    refuse_large_body(head, Protocol::json, platform::max_invocation_bytes);
    return {.max_body_bytes = platform::max_invocation_bytes,
            .handler = [this, envelope, signature = std::move(signature)](net::Request request,
                                                                          const net::Reply& reply) {
              try {
                signature.verify(request, setup_.owner.secret_key,
                                 to_hex(hash_of(HashKind::sha256, request.body)));
                invoke_endpoint(
                    setup_.endpoints, std::move(request), [reply] { return reply.abandoned(); },
                    [envelope, reply](net::Response response) {
                      reply.send(envelope.seal(std::move(response)));
                    });
              } catch (const std::exception&) {
                reply.send(envelope.refusal());
              }
            }};
  }

  void require_route(const Service* service, const Signature& signature, const net::Request& request) const {
    const std::string& name = signature.scope().service;
    if (service == nullptr)
      throw ServiceError(400, "UnknownOperation", "Clary does not have the service {}", name);
    if (!service->open_to_jobs && signature.access_key() != setup_.owner.access_key) {
      throw ServiceError(403, "AccessDenied", "a job's keys cannot call {}", name);
    }
    if (!request.header("smithy-protocol").empty() ||
        request.header("Content-Type").find("cbor") != std::string::npos) {
      throw ServiceError(400, "UnknownOperation", "Clary does not speak CBOR; have the client use JSON");
    }
    if (request.path != "/") {
      throw ServiceError(400, "UnknownOperation", "Clary does not have {} {} of {}", request.method,
                         request.path, name);
    }
  }

  platform::Platform& platform_;
  ServerSetup setup_;
  net::HttpServer http_;
};

ApiServer::ApiServer(platform::Platform& platform, ServerSetup setup)
    : router_(std::make_unique<Router>(platform, std::move(setup))) {}

ApiServer::~ApiServer() = default;

int ApiServer::port() const { return router_->http().port(); }

void ApiServer::start() { router_->http().start(); }

void ApiServer::drain() { router_->http().drain(); }

}  // namespace clary::api
