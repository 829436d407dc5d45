#include "platform/jobs/host_setup.h"

#include <algorithm>

#include "platform/jobs/container_contract.h"
#include "platform/runners/workload.h"

namespace clary::platform {
namespace {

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
  SandboxPlan plan{.folder = context.platform.folder.job(context.job.id) / host_name(host), .host = host};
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
  furnish(plan, {context.platform.folder, context.image, context.environment, context.network, spec.variables,
                 spec.isolates_network ? nullptr : &context.job.keys, context.cores_per_host});
  HostFiles files = add_mirrored_folders(context, plan, heartbeat);
  return {std::move(plan), std::move(files)};
}

}  // namespace clary::platform
