#pragma once

#include <semaphore>
#include <stop_token>

#include "net/socket_client.h"
#include "platform/transform/transform_spec.h"

namespace clary::platform {

// How requests are made, once the job and the model's server have both had their say.
struct Batching {
  size_t max_bytes = 0;
  size_t max_records = SIZE_MAX;
  int concurrency = 1;
  std::string accept;
};

// Passes objects through a model in constant memory. Thread-safe.
class ObjectTransformer {
 public:
  ObjectTransformer(ObjectStore& objects, net::SocketClient& client, const TransformSpec& spec,
                    Batching batching)
      : objects_(objects), client_(client), spec_(spec), batching_(std::move(batching)) {}

  // The output has the answers in the input's order, and is stored only if all of them came.
  void transform(const Location& input, const Location& output, const std::stop_token& stop);

 private:
  class Pipeline;

  ObjectStore& objects_;
  net::SocketClient& client_;
  const TransformSpec& spec_;
  Batching batching_;
  // Shared with the calls, which may outlive it.
  std::shared_ptr<std::counting_semaphore<>> slots_ =
      std::make_shared<std::counting_semaphore<>>(batching_.concurrency);
};

}  // namespace clary::platform
