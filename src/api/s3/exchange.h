#pragma once

#include "api/s3/payload.h"
#include "api/s3/request.h"

namespace clary::api::s3 {

// One S3 request, from its head to its answer. Refusals are thrown, and leave nothing behind.
class Exchange {
 public:
  // Verifies the signature, finds the operation, and refuses what can be refused without the body.
  Exchange(platform::ObjectStore& store, const net::Request& head, const Signature& signature,
           const std::string& secret_key);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  // An upload's body is to be passed on as it arrives; any other whole, to finish().
  bool is_upload() const { return request_.data.has_value(); }
  void receive(std::string_view bytes);
  net::Response finish(std::string_view rest_of_body);

 private:
  Request request_;
  Payload payload_;
  net::Response (*answer_)(Request&);
};

}  // namespace clary::api::s3
