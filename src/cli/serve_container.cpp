#include "cli/serve_container.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/user_folders.h"

namespace clary::cli {
namespace {

std::optional<int> number_variable(const char* name, int greatest) {
  const std::optional<std::string> text = first_variable({name});
  if (!text) return std::nullopt;
  int value = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), value);
  if (error != std::errc() || *end != '\0' || value < 0 || value > greatest)
    throw InputError("{} must be a whole number from 0 to {}, not {}", name, greatest, *text);
  return value;
}

}  // namespace

serve::ModelRequest read_container_settings(net::ServerOptions& server) {
  const fs::path folder = fs::absolute(path_variable({"SAGEMAKER_BASE_DIR"}, "/opt/ml") / "model");
  const std::optional<std::string> hub_id = first_variable({"HF_MODEL_ID"});
  if (!hub_id && !fs::is_directory(folder))
    throw InputError("MODEL is required: a folder, a model.tar.gz or a Hugging Face id");

  server.host = "0.0.0.0";
  server.port = number_variable("SAGEMAKER_BIND_TO_PORT", 65535).value_or(server.port);
  constexpr int most_megabytes = 100;
  const std::optional<int> megabytes = number_variable("SAGEMAKER_MAX_PAYLOAD_IN_MB", most_megabytes);
  // To batch transform, 0 means no limit.
  if (megabytes || first_variable({"SAGEMAKER_BATCH"}) == "true")
    server.max_body_bytes = static_cast<size_t>(megabytes.value_or(0) > 0 ? *megabytes : most_megabytes)
                            << 20;
  if (const auto token = first_variable({"HF_API_TOKEN"})) setenv("HF_TOKEN", token->c_str(), 1);

  serve::ModelRequest request{.reference = hub_id.value_or(folder), .name = "model"};
  if (fs::is_directory(folder)) request.script_folder = folder;
  if (const auto revision = first_variable({"HF_MODEL_REVISION"}); revision && !fs::exists(request.reference))
    request.reference += "@" + *revision;
  return request;
}

}  // namespace clary::cli
