#pragma once

#include "net/url.h"
#include "serve/endpoint.h"
#include "serve/load_options.h"
#include "serve/torchserve/model_store.h"

namespace clary::serve::torchserve {

// TorchServe's management API. Thread-safe; a request that starts or stops workers may block its thread.
class Management {
 public:
  // Makes a token, and keeps it in `key_file` for as long as this object lives.
  Management(Endpoint& endpoint, ModelStore store, LoadOptions loading, fs::path key_file);
  ~Management();
  Management(const Management&) = delete;
  Management& operator=(const Management&) = delete;

  void handle(const net::Request& request, const net::Reply& reply);

 private:
  net::Response route(const net::Request& request);
  net::Response register_model(const net::Parameters& parameters);
  net::Response list(const net::Parameters& parameters) const;
  net::Response describe(const std::string& name, const std::string& version) const;
  net::Response scale(const std::string& name, const std::string& version, const net::Parameters& parameters);
  net::Response unregister(const std::string& name, const std::string& version);

  Endpoint& endpoint_;
  ModelStore store_;
  LoadOptions loading_;
  fs::path key_file_;
  std::string token_;
};

}  // namespace clary::serve::torchserve
