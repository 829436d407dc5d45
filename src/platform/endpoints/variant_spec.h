#pragma once

#include "platform/serving/model_spec.h"

namespace clary::platform {

// What one of an endpoint's variants runs. It holds a copy of its model's request, so that deleting
// the model or the configuration does not hurt the endpoint.
struct VariantSpec {
  std::string name;
  std::string model_name;
  std::string instance_type;
  int instance_count = 1;
  double weight = 1;
  double startup_seconds = 0;
  json::object model;
  // Names the folder with the model's files.
  std::string files_id;
};

inline constexpr int max_instances_per_variant = 64;

// A weight is at most a million.
std::optional<double> read_weight(Fields& fields, std::string_view name);
// An InputError if no variant would get traffic.
void require_traffic(const std::vector<VariantSpec>& variants);

void create_endpoint_config(Platform& platform, json::object request);

// With their models as they are now.
std::vector<VariantSpec> variants_of_config(Platform& platform, const std::string& config_name);

json::object stored_form(const VariantSpec& variant);
VariantSpec parse_stored_variant(const json::object& stored);

}  // namespace clary::platform
