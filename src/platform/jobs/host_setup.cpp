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

void add_mirrors(const JobContext& context, SandboxPlan& plan, std::vector<Mirror>& mirrors,
                 const Heartbeat& heartbeat) {
  for (const MirroredFolder& mirrored : context.spec.mirrors) {
    const fs::path within_ml = mirrored.local_path.lexically_relative("/opt/ml");
    const bool is_outside = *within_ml.begin() == "..";
    const fs::path folder = is_outside
                                ? plan.folder / (mirrored.is_checkpoints ? "checkpoints" : "tensorboard")
                                : plan.folder / "ml" / within_ml;
    fs::create_directories(folder);
    if (is_outside) plan.mounts.push_back({folder, mirrored.local_path, true});
    Mirror& mirror = mirrors.emplace_back(context.platform.objects, plan.folder, fs::canonical(folder),
                                          mirrored.destination, mirrored.is_checkpoints);
    if (mirrored.is_checkpoints) mirror.download(heartbeat);
  }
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
  if (context.environment) {
    for (const fs::path& folder : context.environment->folders) plan.mounts.push_back({folder});
    plan.mounts.push_back({plan.folder / "python", python_folder, true});
    for (const auto& [name, value] :
         make_job_environment(*context.environment, plan.folder / "python", python_folder)) {
      std::string& setting = variables[name];
      setting = name == "PATH"                             ? value + ":" + setting
                : name == "PYTHONPATH" && !setting.empty() ? setting + ":" + value
                                                           : value;
    }
  }
  for (const auto& [name, value] : context.spec.variables) {
    // A job's own folders come first, but do not displace its environment.
    name == "PYTHONPATH" ? prepend_entry(variables[name], value) : void(variables[name] = value);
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

SandboxPlan prepare_host(const JobContext& context, int host, std::vector<Mirror>& mirrors,
                         const Heartbeat& heartbeat) {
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
  add_mirrors(context, plan, mirrors, heartbeat);
  return plan;
}

}  // namespace clary::platform
