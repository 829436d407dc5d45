#include "cli/deployment.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "base/archive.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/progress.h"
#include "cli/server_commands.h"
#include "cli/terminal.h"
#include "platform/endpoints/instance.h"

namespace clary::cli {
namespace {

namespace kinds = platform::kinds;

// The bucket, and the start of the names of models and configurations.
constexpr const char* owner = "clary-deploy";
// It gets the engine wherever that can run the model.
constexpr const char* usual_image = "huggingface-pytorch-inference";

std::string default_name(const std::string& source) {
  fs::path path = fs::absolute(source).lexically_normal();
  if (!path.has_filename() || path.filename() == "model.tar.gz") path = path.parent_path();
  std::string name = path.filename();
  name = name.substr(0, std::min<size_t>(name.find(".tar"), 63));
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  name.erase(0, name.find_first_not_of('-'));
  name.erase(name.find_last_not_of('-') + 1);
  if (name.empty()) throw InputError("give the endpoint a --name");
  return name;
}

void upload_file(platform::ObjectStore& objects, const fs::path& file, const platform::Location& target) {
  objects.write(target, [&](const platform::ObjectStore::Sink& sink) {
    std::ifstream stream(file, std::ios::binary);
    std::string block(1 << 20, '\0');
    while (stream.read(block.data(), std::ssize(block)).gcount() > 0)
      sink(std::string_view(block).substr(0, stream.gcount()));
    if (!stream.eof()) throw InputError("cannot read {}", file.string());
  });
}

// A folder goes as it is, since packing it would take longer than all the rest.
json::object uploaded_container(const DeployOptions& options, const std::string& id) {
  umask(S_IRWXG | S_IRWXO);
  platform::Platform platform{platform::DataFolder(options.data_folder)};
  platform.objects.create_bucket(owner);
  fs::path source = options.source;
  if (fs::is_directory(source) && only_entry(source) == source / "model.tar.gz") source /= "model.tar.gz";
  if (!fs::is_directory(source)) {
    const platform::Location archive{owner, id + "/model.tar.gz"};
    upload_file(platform.objects, source, archive);
    return {{"Image", usual_image}, {"ModelDataUrl", archive.uri()}};
  }
  for (fs::recursive_directory_iterator entry(source, fs::directory_options::follow_directory_symlink);
       entry != end(entry); ++entry) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name == "__pycache__" || name == "clary-checkpoint") {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      upload_file(platform.objects, *entry,
                  {owner, id + "/" + entry->path().lexically_relative(source).string()});
    }
  }
  const json::object files{{"S3Uri", platform::Location{owner, id + "/"}.uri()},
                           {"S3DataType", "S3Prefix"},
                           {"CompressionType", "None"}};
  const bool is_plain_pytorch =
      !fs::exists(source / "config.json") && (fs::exists(source / "code") || fs::exists(source / "model.pt"));
  return {{"Image", is_plain_pytorch ? "pytorch-inference" : usual_image},
          {"ModelDataSource", json::object{{"S3DataSource", files}}}};
}

// As an estimator's deploy() would: the training script is the handler too, unless the model brings its own.
json::object container_of_job(const platform::Kind& kind, const json::object& job) {
  const std::string status = text_of(job.at("SecondaryStatus"));
  if (status != "Completed" && status != "Stopped" && status != "MaxRuntimeExceeded")
    throw InputError("the {} {} has no model: it is {}", kind.title, text_of(job.at(kind.member("Name"))),
                     text_of(job.at(kind.member("Status"))));
  const std::string model = text_of(job.at("ModelArtifacts").at("S3ModelArtifacts"));
  json::object container{{"Image", kind == kinds::compilation_job
                                       ? job.at("InferenceImage")
                                       : job.at("AlgorithmSpecification").at("TrainingImage")}};
  container["ModelDataSource"] = json::object{
      {"S3DataSource", json::object{{"S3Uri", model},
                                    {"S3DataType", "S3Prefix"},
                                    {"CompressionType", model.ends_with(".tar.gz") ? "Gzip" : "None"}}}};
  if (kind == kinds::compilation_job ||
      text_of(container.at("Image")).find("huggingface") != std::string::npos)
    return container;
  const platform::JobSpec spec{.hyperparameters =
                                   platform::Fields(job).text_map("HyperParameters", SIZE_MAX, SIZE_MAX)};
  if (spec.hyperparameter("sagemaker_program").is_string() &&
      spec.hyperparameter("sagemaker_submit_directory").is_string()) {
    container["Environment"] =
        json::object{{"SAGEMAKER_PROGRAM", spec.hyperparameter("sagemaker_program")},
                     {"SAGEMAKER_SUBMIT_DIRECTORY", spec.hyperparameter("sagemaker_submit_directory")}};
  }
  return container;
}

json::object container_for(const ServerClient& server, const DeployOptions& options, const std::string& id) {
  const std::string& source = options.source;
  if (fs::exists(source)) return uploaded_container(options, id);
  if (source.starts_with("s3://")) return {{"Image", usual_image}, {"ModelDataUrl", source}};
  for (const platform::Kind& kind : {kinds::training_job, kinds::compilation_job}) {
    if (const std::optional<json::object> job = server.find(kind, source))
      return container_of_job(kind, *job);
  }
  if (source.starts_with('/') || source.starts_with('.') || source.ends_with(".tar.gz"))
    throw InputError("{}: no such file or folder", source);
  const size_t at = source.find('@');
  json::object variables{{"HF_MODEL_ID", source.substr(0, at)}};
  if (at != std::string::npos) variables["HF_MODEL_REVISION"] = source.substr(at + 1);
  return {{"Image", usual_image}, {"Environment", variables}};
}

void create_config(const ServerClient& server, const DeployOptions& options, const std::string& id) {
  json::object container = container_for(server, options, id);
  if (!options.image.empty()) container["Image"] = options.image;
  json::object& variables = container.emplace("Environment", json::object()).first->value().as_object();
  for (const std::string& setting : options.variables) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos) throw InputError("--env takes NAME=VALUE, not \"{}\"", setting);
    variables[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  server.call_on(kinds::model, "Create", id, {{"PrimaryContainer", container}});
  const json::object variant{{"VariantName", "AllTraffic"},
                             {"ModelName", id},
                             {"InstanceType", options.instance_type},
                             {"InitialInstanceCount", options.instances}};
  server.call_on(kinds::endpoint_config, "Create", id, {{"ProductionVariants", json::array(1, variant)}});
}

json::object await_endpoint(const ServerClient& server, const std::string& name, Milliseconds since) {
  LogPrinter printer = endpoint_log_printer(name, static_cast<double>(since) / 1000);
  printer.is_aside = true;
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    json::object endpoint = server.call_on(kinds::endpoint, "Describe", name);
    printer.print_new_lines(server);
    if (endpoint.at("EndpointStatus") != "Creating" && endpoint.at("EndpointStatus") != "Updating")
      return endpoint;
  }
}

}  // namespace

LogPrinter endpoint_log_printer(const std::string& endpoint, const json::value& since) {
  return {.group = platform::endpoint_log_group(endpoint),
          .since = std::llround(1000 * since.to_number<double>()),
          .source_of = [](const std::string& stream) { return stream; }};
}

void remove_deployment(const ServerClient& server, const fs::path& data_folder,
                       const std::string& config_name) {
  if (!config_name.starts_with(owner)) return;
  for (const platform::Kind& kind : {kinds::endpoint_config, kinds::model}) {
    if (server.find(kind, config_name)) server.call_on(kind, "Delete", config_name);
  }
  platform::Platform platform{platform::DataFolder(data_folder)};
  if (!platform.objects.has_bucket(owner)) return;
  remove_folder(platform.objects, {owner, config_name + "/"});
}

void deploy(const DeployOptions& options) {
  const Stopwatch stopwatch;
  const ServerClient server(options.data_folder);
  const std::string name = options.name.empty() ? default_name(options.source) : options.name;
  const std::string id = fmt::format("{}-{}", owner, random_id().substr(0, 16));
  const std::optional<json::object> before = server.find(kinds::endpoint, name);
  // Two models' folders may well have the same name.
  if (before && options.name.empty())
    throw InputError("there is already an endpoint {0}; pass --name {0} to update it, or another name", name);
  const Milliseconds began = now_in_milliseconds();
  try {
    create_config(server, options, id);
    server.call_on(kinds::endpoint, before ? "Update" : "Create", name, {{"EndpointConfigName", id}});
  } catch (const std::exception&) {
    remove_deployment(server, options.data_folder, id);
    throw;
  }
  const json::object endpoint = await_endpoint(server, name, began);
  const bool is_current = endpoint.at("EndpointConfigName").as_string() == id;
  if (before)
    remove_deployment(server, options.data_folder,
                      is_current ? text_of(before->at("EndpointConfigName")) : id);
  if (const json::value* reason = endpoint.if_contains("FailureReason")) {
    // The log above has the rest.
    const std::string text = text_of(*reason);
    if (!before) {
      server.call_on(kinds::endpoint, "Delete", name);
      remove_deployment(server, options.data_folder, id);
    }
    throw InputError("{} {}: {}", name, before ? "is as it was, because the update failed" : "did not start",
                     printable(text.substr(0, text.find(":\n"))));
  }
  log::info("in service after {:.1f} s; try: clary invoke {} \"some text\"", stopwatch.seconds(), name);
  print_line(name);
}

}  // namespace clary::cli
