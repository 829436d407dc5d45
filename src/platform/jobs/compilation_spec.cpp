#include "platform/jobs/compilation_spec.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/unicode.h"

namespace clary::platform {
namespace {

constexpr std::array<std::string_view, 11> own_options{
    "layers",     "distill_steps", "task",        "min_cosine",  "score_distance", "min_agreement",
    "tie_margin", "wide_layers",   "text_column", "pair_column", "encoding"};

std::string target_of(Fields& output) {
  const std::string device = output.text("TargetDevice", 64);
  Fields machine = output.object("TargetPlatform");
  const std::string system = machine.text("Os", 64);
  return !device.empty() || system.empty() ? device : system + "_" + machine.text("Arch", 64);
}

// Neo's options are a JSON object or, for Inferentia, a string of flags.
void read_options(Fields& output, JobSpec& spec) {
  const std::string text(trim(output.text("CompilerOptions")));
  const auto note_unused = [&](std::string_view option) {
    spec.notes.push_back(fmt::format("The compiler option {} does not apply here, and is not used.", option));
  };
  if (!text.starts_with('{')) return text.empty() ? void() : note_unused(text);
  const json::object options = parse_json(text, "OutputConfig.CompilerOptions").as_object();
  for (const auto& [key, value] : options) {
    std::string name(key);
    std::ranges::replace(name, '-', '_');
    const std::string given = value.is_string() ? std::string(value.get_string()) : to_json(value);
    if (name == "data") {
      spec.channels.push_back({"data", Location::parse(given)});
      spec.arguments.emplace_back("--data=/opt/ml/input/data/data");
    } else if (std::ranges::count(own_options, name) > 0) {
      std::ranges::replace(name, '_', '-');
      spec.arguments.push_back(fmt::format("--{}={}", name, given));
    } else {
      note_unused(key);
    }
  }
}

}  // namespace

void read_compilation_job(Fields& request, JobSpec& spec) {
  request.required_text("RoleArn", 2048);
  Fields input = request.object("InputConfig");
  const Location model = location_of(input, "S3Uri");
  // The model's own files say what it is, and it takes any shape.
  input.ignore({"DataInputConfig", "Framework", "FrameworkVersion"});
  input.refuse_others();
  const bool is_archive = model.key.ends_with(".tar.gz") || model.key.ends_with(".tgz");
  const std::string file = is_archive ? fs::path(model.key).filename() : "";
  spec.image = "clary";
  spec.instance_type = "ml.c5.2xlarge";
  spec.channels = {{"model", model}};
  spec.arguments = {"compile", "/opt/ml/input/data/model/" + file, "--output=/opt/ml/model"};

  Fields output = request.object("OutputConfig");
  const Location folder = folder_of(output, "S3OutputLocation");
  if (folder.key.size() > 700) output.fail("S3OutputLocation", "is too long to hold the job's results");
  // In a folder of its own, because AWS's name for it is the same for every job with that target.
  spec.output = {folder.bucket, folder.key + spec.name + "/"};
  if (const std::string target = target_of(output); !target.empty()) {
    spec.notes.push_back(
        fmt::format("Compiling for Clary's engine on this machine's CPU, in place of the target {}. "
                    "Deploy the result with the image clary.",
                    target));
    if (is_archive)
      spec.model_alias = {folder.bucket,
                          fmt::format("{}{}-{}.tar.gz", folder.key, file.substr(0, file.find(".t")), target)};
  }
  read_options(output, spec);
  output.ignore({"KmsKeyId"});
  output.refuse_others();
  read_time_limit(request, spec);
  request.ignore({"VpcConfig"});
}

}  // namespace clary::platform
