#include "platform/transform/transform_spec.h"

#include "platform/jobs/job_spec.h"

namespace clary::platform {
namespace {

void read_input(Fields& request, JobSpec& spec, TransformSpec& transform) {
  Fields input = request.object("TransformInput");
  Fields source = input.object("DataSource").object("S3DataSource");
  spec.channels = {{"input", location_of(source, "S3Uri"),
                    source.choice("S3DataType", {"S3Prefix", "ManifestFile"}) == "ManifestFile"}};
  transform.content_type = input.text("ContentType", 256);
  transform.is_gzip = input.choice("CompressionType", {"None", "Gzip"}) == "Gzip";
  transform.splits_lines = input.choice("SplitType", {"None", "Line"}) == "Line";
  input.refuse_others();
}

void read_output(Fields& request, JobSpec& spec, TransformSpec& transform) {
  Fields output = request.object("TransformOutput");
  spec.output = folder_of(output, "S3OutputPath");
  transform.accept = output.text("Accept", 256);
  transform.assembles_lines = output.choice("AssembleWith", {"None", "Line"}) == "Line";
  output.ignore({"KmsKeyId"});
  output.refuse_others();
}

void read_batching(Fields& request, TransformSpec& transform) {
  if (request.has("BatchStrategy"))
    transform.single_record =
        request.choice("BatchStrategy", {"MultiRecord", "SingleRecord"}) == "SingleRecord";
  transform.payload_mb = request.integer("MaxPayloadInMB", 0, max_payload_mb);
  transform.concurrency = request.integer("MaxConcurrentTransforms", 0, max_transform_concurrency);
  if (transform.concurrency == 0) transform.concurrency.reset();
  Fields client = request.object("ModelClientConfig");
  transform.timeout =
      std::chrono::seconds(client.integer("InvocationsTimeoutInSeconds", 1, 3600).value_or(600));
  transform.retries = client.integer("InvocationsMaxRetries", 0, 3).value_or(3);
}

void read_processing(Fields& request, TransformSpec& transform) {
  Fields processing = request.object("DataProcessing");
  if (processing.has("InputFilter")) transform.input_filter = JsonPath(processing.text("InputFilter", 63));
  if (processing.has("OutputFilter")) transform.output_filter = JsonPath(processing.text("OutputFilter", 63));
  transform.joins_input = processing.choice("JoinSource", {"None", "Input"}) == "Input";
  if (!transform.edits_output() && transform.input_filter.is_whole()) return;
  if (!transform.is_csv() && !transform.is_json())
    request.fail("DataProcessing", "needs a ContentType of CSV, JSON or JSON Lines");
  if (!transform.splits_lines && transform.content_type != "application/json")
    request.fail("DataProcessing", "needs the SplitType Line");
}

}  // namespace

void read_transform_job(Fields& request, JobSpec& spec) {
  TransformSpec transform{parse_model_spec(request.object(stored_model_member))};
  for (const auto& [name, value] : read_variables(request, 10240)) transform.model.variables[name] = value;
  read_input(request, spec, transform);
  read_output(request, spec, transform);
  read_batching(request, transform);
  read_processing(request, transform);
  Fields resources = request.object("TransformResources");
  spec.instance_type = resources.required_text("InstanceType", 64);
  spec.instance_count = static_cast<int>(resources.integer("InstanceCount", 1, 1000).value_or(1));
  spec.image = transform.model.image;
  spec.max_seconds = INT32_MAX;
  spec.transform = std::move(transform);
  request.ignore({"ModelName", "ExperimentConfig"});
}

}  // namespace clary::platform
