#include "platform/runners/workload.h"

#include "base/user_folders.h"
#include "platform/client_setup.h"

namespace clary::platform {
namespace {

constexpr const char* client_folder = "/run/clary/client";
constexpr const char* python_folder = "/run/clary/python";

// The server's settings for the hub, package indexes, proxies and certificates, with the files they name.
Variables inherit_settings(const Workload& workload, SandboxPlan& plan) {
  Variables variables = network_settings(current_variables());
  for (const char* private_folder : {"HF_HOME", "HF_HUB_CACHE", "PIP_CACHE_DIR"})
    variables.erase(private_folder);
  std::error_code ignored;
  for (auto& [name, value] : variables) {
    value = workload.network.translate(value);
    if (value.starts_with('/') && !value.starts_with("/etc/") && fs::exists(value, ignored))
      plan.mounts.push_back({fs::canonical(value), value});
  }
  const fs::path home = sandboxed_home;
  for (const char* settings : {".config/pip/pip.conf", ".pip/pip.conf"}) {
    if (fs::exists(home_folder() / settings, ignored))
      plan.mounts.push_back({home_folder() / settings, home / settings});
  }
  for (const auto& [cache, target] : {std::pair(hub_cache_folder(), ".cache/huggingface/hub"),
                                      {workload.data.path() / "pip-cache", ".cache/pip"}}) {
    fs::create_directories(cache, ignored);
    fs::create_directories(plan.folder / "home" / target);
    if (fs::is_directory(cache, ignored)) plan.mounts.push_back({cache, home / target, true});
  }
  return variables;
}

void add_variables(const Workload& workload, SandboxPlan& plan) {
  Variables& variables = plan.launch.variables;
  variables.merge(inherit_settings(workload, plan));
  variables["HOME"] = sandboxed_home;
  variables["PATH"] = fs::path(sandboxed_clary).parent_path().string() +
                      ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  variables["LANG"] = "C.UTF-8";
  variables["PYTHONUNBUFFERED"] = "1";
  variables["OMP_NUM_THREADS"] = variables["CLARY_THREADS"] = std::to_string(workload.cores);
  for (const auto& [name, value] : workload.variables) {
    name == "PYTHONPATH" ? prepend_entry(variables[name], value) : void(variables[name] = value);
  }
  if (workload.environment) {
    for (const fs::path& folder : workload.environment->folders) plan.mounts.push_back({folder});
    plan.mounts.push_back({plan.folder / "python", python_folder, true});
    if (const auto torch =
            json_member<std::string>(workload.environment->record.at("packages").as_object(), "torch"))
      variables["SM_DLC_TORCH_VERSION"] = *torch;
    // Last, so that a PATH written for the real image cannot hide this Python.
    for (const auto& [name, value] :
         make_job_environment(*workload.environment, plan.folder / "python", python_folder)) {
      name == "PATH" ? prepend_entry(variables[name], value) : void(variables[name] = value);
    }
  }
  const DataFolder& data = workload.data;
  plan.mounts.push_back({data.client_files(), client_folder});
  // The debugger's Python is there too, and needs no network.
  if (workload.keys == nullptr) return prepend_entry(variables["PYTHONPATH"], client_folder);
  point_clients_at(workload.network.translate(data.endpoint()), *workload.keys, client_folder, variables);
  variables["S3_ENDPOINT_URL"] = variables["S3_ENDPOINT"] = variables["AWS_ENDPOINT_URL"];
}

}  // namespace

void furnish(SandboxPlan& plan, const Workload& workload) {
  plan.hidden = {home_folder(), workload.data.path()};
  add_variables(workload, plan);
  if (const auto& mapping = workload.image.mapping) {
    for (const fs::path& path : mapping->mounts) plan.mounts.push_back({path});
    if (!mapping->command.empty() && fs::path(mapping->command[0]).is_absolute())
      plan.mounts.push_back({mapping->command[0]});
  }
}

}  // namespace clary::platform
