#pragma once

#include <algorithm>

#include "platform/endpoints/instance.h"

namespace clary::platform {

// An instance is retired when the last fleet or request that holds it lets go. That is all there is to
// draining.
using Lease = std::shared_ptr<Instance>;

struct Variant {
  VariantSpec spec;
  std::shared_ptr<StagedModel> model;
  std::vector<Lease> instances;

  int count(Instance::State state) const {
    return static_cast<int>(
        std::ranges::count_if(instances, [&](const Lease& instance) { return instance->state() == state; }));
  }
};

// The instances that run one configuration of an endpoint.
struct Fleet {
  std::string config_name;
  std::vector<Variant> variants;
};

}  // namespace clary::platform
