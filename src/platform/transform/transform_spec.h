#pragma once

#include <chrono>

#include "platform/serving/model_spec.h"
#include "platform/transform/json_path.h"

namespace clary::platform {

struct JobSpec;

struct TransformSpec {
  ModelSpec model;
  std::string content_type;
  std::string accept;
  bool is_gzip = false;
  bool splits_lines = false;
  bool assembles_lines = false;
  // Where these are unset, the model's server has a say.
  std::optional<bool> single_record;
  std::optional<int64_t> payload_mb;
  std::optional<int64_t> concurrency;
  std::chrono::seconds timeout{};
  int64_t retries = 0;
  JsonPath input_filter;
  JsonPath output_filter;
  bool joins_input = false;

  bool is_csv() const { return content_type.starts_with("text/csv"); }
  bool is_json() const { return content_type.find("json") != std::string::npos; }
  bool edits_output() const { return joins_input || !output_filter.is_whole(); }
};

inline constexpr int64_t max_payload_mb = 100;
inline constexpr int64_t max_transform_concurrency = 256;

void read_transform_job(Fields& request, JobSpec& spec);

}  // namespace clary::platform
