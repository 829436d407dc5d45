#include "platform/jobs/host_setup.h"

#include <algorithm>

#include "base/user_folders.h"
#include "platform/client_setup.h"
#include "platform/jobs/container_contract.h"

namespace clary::platform {
namespace {

constexpr const char* client_folder = "/run/clary/client";
constexpr const char* python_folder = "/run/clary/python";
constexpr int toolkit_master_port = 7777;

HostFiles add_mirrored_folders(const JobContext& context, SandboxPlan& plan, const Heartbeat& heartbeat) {
  std::map<fs::path, fs::path> folders = private_folders(plan.folder);
  for (const MirroredFolder& mirrored : context.spec.mirrors) {
    const fs::path within_ml = mirrored.local_path.lexically_relative("/opt/ml");
    fs::path folder = plan.folder / "ml" / within_ml;
    if (*within_ml.begin() == "..") {
      folder = folders[mirrored.local_path] =
          plan.folder / (mirrored.is_checkpoints ? "checkpoints" : "tensorboard");
      plan.mounts.push_back({folder, mirrored.local_path, true});
    }
    fs::create_directories(folder);
    if (!mirrored.is_checkpoints) continue;
    download_folder(context.platform.objects, mirrored.destination, folder, heartbeat);
    plan.launch.variables["CLARY_CHECKPOINT_DIR"] = mirrored.local_path;
  }
  return HostFiles(std::move(folders));
}

// The server's settings for the hub, package indexes, proxies and certificates, with the files they name.
Variables inherit_settings(const JobContext& context, SandboxPlan& plan) {
  Variables variables = network_settings(current_variables());
  for (const char* private_folder : {"HF_HOME", "HF_HUB_CACHE", "PIP_CACHE_DIR"})
    variables.erase(private_folder);
  std::error_code ignored;
  for (auto& [name, value] : variables) {
    value = context.network.translate(value);
    if (value.starts_with('/') && !value.starts_with("/etc/") && fs::exists(value, ignored))
      plan.mounts.push_back({fs::canonical(value), value});
  }
  const fs::path home = sandboxed_home;
  for (const char* settings : {".config/pip/pip.conf", ".pip/pip.conf"}) {
    if (fs::exists(home_folder() / settings, ignored))
      plan.mounts.push_back({home_folder() / settings, home / settings});
  }
  for (const auto& [cache, target] : {std::pair(hub_cache_folder(), ".cache/huggingface/hub"),
                                      {context.platform.folder.path() / "pip-cache", ".cache/pip"}}) {
    fs::create_directories(cache, ignored);
    fs::create_directories(plan.folder / "home" / target);
    if (fs::is_directory(cache, ignored)) plan.mounts.push_back({cache, home / target, true});
  }
  return variables;
}

void add_variables(const JobContext& context, SandboxPlan& plan) {
  Variables& variables = plan.launch.variables;
  variables.merge(inherit_settings(context, plan));
  variables["HOME"] = sandboxed_home;
  variables["PATH"] = fs::path(sandboxed_clary).parent_path().string() +
                      ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  variables["LANG"] = "C.UTF-8";
  variables["PYTHONUNBUFFERED"] = "1";
  variables["OMP_NUM_THREADS"] = variables["CLARY_THREADS"] = std::to_string(context.cores_per_host);
  for (const auto& [name, value] : context.spec.variables) {
    name == "PYTHONPATH" ? prepend_entry(variables[name], value) : void(variables[name] = value);
  }
  if (context.environment) {
    for (const fs::path& folder : context.environment->folders) plan.mounts.push_back({folder});
    plan.mounts.push_back({plan.folder / "python", python_folder, true});
    if (const auto torch =
            json_member<std::string>(context.environment->record.at("packages").as_object(), "torch"))
      variables["SM_DLC_TORCH_VERSION"] = *torch;
    // Last, so that a PATH written for the real image cannot hide this Python.
    for (const auto& [name, value] :
         make_job_environment(*context.environment, plan.folder / "python", python_folder)) {
      name == "PATH" ? prepend_entry(variables[name], value) : void(variables[name] = value);
    }
  }
  if (context.spec.isolates_network) return;
  const DataFolder& data = context.platform.folder;
  plan.mounts.push_back({data.client_files(), client_folder});
  point_clients_at(context.network.translate(data.endpoint()), context.job.keys, client_folder, variables);
  variables["S3_ENDPOINT_URL"] = variables["S3_ENDPOINT"] = variables["AWS_ENDPOINT_URL"];
}

}  // namespace

JobNetwork::Kind network_for(ObjectStore& objects, const JobSpec& spec) {
  if (spec.isolates_network) return JobNetwork::Kind::isolated;
  // SDK v3 describes its launcher, which takes fixed ports, in this file; it is "{}" when there is none.
  const auto has_launcher = [&](const Channel& channel) {
    if (channel.name != "sm_drivers") return false;
    return std::ranges::any_of(list_all(objects, channel.source), [](const ObjectInfo& object) {
      return object.key.ends_with("/distributed.json") && object.size > 2;
    });
  };
  return spec.instance_count > 1 || std::ranges::any_of(spec.channels, has_launcher)
             ? JobNetwork::Kind::routed
             : JobNetwork::Kind::shared;
}

PreparedHost prepare_host(const JobContext& context, int host, const Heartbeat& heartbeat) {
  const JobSpec& spec = context.spec;
  ObjectStore& objects = context.platform.objects;
  SandboxPlan plan{.folder = context.platform.folder.job(context.job.id) / host_name(host),
                   .host = host,
                   .hidden = {home_folder(), context.platform.folder.path()}};
  for (int index = 0; index < spec.instance_count; ++index) plan.host_names.push_back(host_name(index));
  const fs::path ml = plan.folder / "ml";
  const HostFacts facts{host, context.cores_per_host, context.network.interface_name(),
                        context.network.port_for(toolkit_master_port)};
  lay_out_ml_folder(spec, facts, ml);
  if (const auto archive = source_archive(spec); archive && runs_script(spec, context.image))
    download_archive(objects, *archive, ml / "code", heartbeat);
  for (const Channel& channel : spec.channels)
    download_channel(objects, channel, host, spec.instance_count, ml / "input/data" / channel.name,
                     heartbeat);

  plan.launch = plan_launch(spec, context.image, facts, ml);
  add_variables(context, plan);
  if (const auto& mapping = context.image.mapping) {
    for (const fs::path& path : mapping->mounts) plan.mounts.push_back({path});
    if (!mapping->command.empty() && fs::path(mapping->command[0]).is_absolute())
      plan.mounts.push_back({mapping->command[0]});
  }
  HostFiles files = add_mirrored_folders(context, plan, heartbeat);
  return {std::move(plan), std::move(files)};
}

}  // namespace clary::platform
