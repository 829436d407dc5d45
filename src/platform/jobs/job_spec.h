#pragma once

#include <map>
#include <string>
#include <vector>

#include "platform/common_fields.h"
#include "platform/debugging/debug_spec.h"
#include "platform/jobs/job_store.h"
#include "platform/objects/object_store.h"
#include "platform/transform/transform_spec.h"

namespace clary::platform {

struct Channel {
  std::string name;
  Location source;
  bool is_manifest = false;
  bool is_sharded = false;
  // Its entry in inputdataconfig.json.
  json::object config;
};

// A folder of the job's that is copied to storage while it runs.
struct MirroredFolder {
  fs::path local_path;
  Location destination;
  // Filled from storage first, and deletions are copied too.
  bool is_checkpoints = false;
  // Names that start with a dot are the writer's own.
  bool skips_hidden = false;
};

struct MetricDefinition {
  std::string name;
  std::string pattern;
};

// What a request to create a job asks for.
struct JobSpec {
  Kind kind;
  std::string name;
  std::string image;
  std::vector<std::string> entry_point;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> hyperparameters;
  std::map<std::string, std::string> variables;
  std::vector<Channel> channels;
  std::vector<MirroredFolder> mirrors;
  // <S3OutputPath>/<name>/
  Location output;
  bool compresses_output = true;
  std::string instance_type;
  int instance_count = 1;
  int64_t max_seconds = 0;
  bool isolates_network = false;
  std::vector<MetricDefinition> metrics;
  DebugSpec debugging;
  // For the top of the log.
  std::vector<std::string> notes;
  // Where the model also appears.
  std::optional<Location> model_alias;
  // Set for a transform job, whose input is its one channel.
  std::optional<TransformSpec> transform;

  Location model_artifacts() const {
    return {output.bucket, output.key + (compresses_output ? "output/model.tar.gz" : "output/model")};
  }
  // A hyperparameter's value as JSON, or else as the string that it is; null if it is absent.
  json::value hyperparameter(const std::string& key) const;
  bool is_enabled(const std::string& key) const;
};

// Refuses by name whatever would change the result and is not honoured.
JobSpec parse_job_spec(const Kind& kind, const json::object& request);

void read_time_limit(Fields& request, JobSpec& spec);

// "algo-1" for 0.
std::string host_name(int index);

}  // namespace clary::platform
