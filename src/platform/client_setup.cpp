#include "platform/client_setup.h"

#include <sstream>

#include "python_files.h"

namespace clary::platform {

void install_client_files(const fs::path& folder) {
  for (const auto& file : embedded::python_files) {
    const fs::path path = folder / file.path;
    fs::create_directories(path.parent_path());
    update_file(path, file.text);
  }
  update_file(folder / "sagemaker.yaml",
              "SchemaVersion: '1.0'\nSageMaker:\n  PythonSDK:\n    Modules:\n      TelemetryOptOut: true\n");
}

void prepend_entry(std::string& list, const std::string& entry, char separator) {
  std::istringstream entries(std::exchange(list, entry));
  for (std::string other; std::getline(entries, other, separator);) {
    if (other != entry) list += separator + other;
  }
}

void point_clients_at(const std::string& endpoint, const Keys& keys, const fs::path& folder,
                      Variables& variables) {
  // Each of these would outrank the settings below.
  std::erase_if(variables, [](const auto& entry) {
    const std::string& name = entry.first;
    return name.starts_with("AWS_ENDPOINT_URL_") || name == "AWS_SESSION_TOKEN" ||
           name == "AWS_SECURITY_TOKEN" || name == "AWS_PROFILE" || name == "AWS_DEFAULT_PROFILE" ||
           name == "AWS_CREDENTIAL_EXPIRATION";
  });
  variables["AWS_ENDPOINT_URL"] = variables["CLARY_ENDPOINT"] = endpoint;
  variables["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"] = "false";
  variables["AWS_ACCESS_KEY_ID"] = keys.access_key;
  variables["AWS_SECRET_ACCESS_KEY"] = keys.secret_key;
  variables["AWS_REGION"] = variables["AWS_DEFAULT_REGION"] = region;
  variables["AWS_EC2_METADATA_DISABLED"] = "true";
  // The administrator's file is merged under the user's own, which so keeps working.
  variables["SAGEMAKER_ADMIN_CONFIG_OVERRIDE"] = folder / "sagemaker.yaml";
  prepend_entry(variables["PYTHONPATH"], folder);

  std::string unproxied = variables.contains("no_proxy") ? variables["no_proxy"] : variables["NO_PROXY"];
  const size_t host = endpoint.find("//") + 2;
  if (unproxied != "*") prepend_entry(unproxied, endpoint.substr(host, endpoint.rfind(':') - host), ',');
  variables["no_proxy"] = variables["NO_PROXY"] = unproxied;
}

}  // namespace clary::platform
