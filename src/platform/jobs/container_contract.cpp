#include "platform/jobs/container_contract.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.h"

namespace clary::platform {
namespace {

constexpr std::string_view instance_group = "homogeneousCluster";

json::array host_names(const JobSpec& spec) {
  json::array hosts;
  for (int index = 0; index < spec.instance_count; ++index) hosts.emplace_back(host_name(index));
  return hosts;
}

json::object resource_config(const JobSpec& spec, const HostFacts& host) {
  const json::object group{{"instance_group_name", instance_group},
                           {"instance_type", spec.instance_type},
                           {"hosts", host_names(spec)}};
  return {{"current_host", host_name(host.index)},
          {"hosts", host_names(spec)},
          {"network_interface_name", host.network_interface},
          {"current_instance_type", spec.instance_type},
          {"current_group_name", instance_group},
          {"instance_groups", json::array(1, group)}};
}

json::object input_data_config(const JobSpec& spec) {
  json::object channels;
  for (const Channel& channel : spec.channels) channels[channel.name] = channel.config;
  return channels;
}

json::value with_sorted_keys(json::value value) {
  if (json::array* items = value.if_array()) std::ranges::transform(*items, items->begin(), with_sorted_keys);
  if (!value.is_object()) return value;
  std::map<std::string_view, const json::value*> members;
  for (const auto& member : value.get_object()) members[member.key()] = &member.value();
  json::object sorted;
  for (const auto& [key, member] : members) sorted[key] = with_sorted_keys(*member);
  return sorted;
}

std::string variable_text(const json::value& value) {
  return value.is_null()     ? ""
         : value.is_string() ? std::string(value.get_string())
                             : to_json(with_sorted_keys(value));
}

// As Python's str() would print it, or its repr() inside a container.
std::string python_text(const json::value& value, bool nested = false) {
  if (value.is_null()) return "None";
  if (value.is_bool()) return value.get_bool() ? "True" : "False";
  if (const json::string* text = value.if_string()) {
    if (!nested) return std::string(*text);
    const std::string quoted = to_json(value);
    return quoted.find_first_of("'\\") == std::string::npos ? fmt::format("'{}'", text->subview()) : quoted;
  }
  std::vector<std::string> parts;
  if (value.is_array()) {
    for (const json::value& item : value.get_array()) parts.push_back(python_text(item, true));
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }
  if (!value.is_object()) return to_json(value);
  for (const auto& [key, item] : value.get_object())
    parts.push_back(python_text(json::value(key), true) + ": " + python_text(item, true));
  return fmt::format("{{{}}}", fmt::join(parts, ", "));
}

std::string argument_text(const json::value& value) {
  if (!value.is_object()) return value.is_null() ? "" : python_text(value);
  std::map<std::string_view, std::string> parts;
  for (const auto& [key, item] : value.get_object())
    parts[key] = fmt::format("{}={}", key, python_text(item));
  std::string text;
  for (const auto& [key, part] : parts) text += (text.empty() ? "" : ",") + part;
  return text;
}

std::string upper(std::string_view name) {
  std::string text(name);
  std::ranges::transform(text, text.begin(), [](char letter) {
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
  });
  return text;
}

std::string text_setting(const JobSpec& spec, const std::string& hyperparameter) {
  const auto overriding = spec.variables.find(upper(hyperparameter));
  return overriding != spec.variables.end() ? overriding->second
                                            : variable_text(spec.hyperparameter(hyperparameter));
}

struct Hyperparameters {
  explicit Hyperparameters(const JobSpec& spec) {
    static const std::set<std::string> toolkit_keys{"sagemaker_program",
                                                    "sagemaker_submit_directory",
                                                    "sagemaker_region",
                                                    "sagemaker_job_name",
                                                    "sagemaker_container_log_level",
                                                    "sagemaker_s3_output",
                                                    "sagemaker_enable_cloudwatch_metrics",
                                                    "_tuning_objective_metric",
                                                    "default_user_module_name"};
    for (const auto& [key, text] : spec.hyperparameters) {
      if (toolkit_keys.contains(key)) continue;
      const bool is_users = !key.starts_with("sagemaker_");
      const json::value& value = (is_users ? user : framework)[key] = spec.hyperparameter(key);
      if (is_users)
        arguments.insert(arguments.end(), {(key.size() > 1 ? "--" : "-") + key, argument_text(value)});
    }
  }

  json::object user;
  json::object framework;
  std::vector<std::string> arguments;
};

Variables toolkit_variables(const JobSpec& spec, const Image& image, const HostFacts& host,
                            const Hyperparameters& given) {
  const std::string program = text_setting(spec, "sagemaker_program");
  const json::object resources = resource_config(spec, host);
  const json::value log_level = spec.hyperparameter("sagemaker_container_log_level");
  json::object facts{
      {"model_dir", "/opt/ml/model"},
      {"input_dir", "/opt/ml/input"},
      {"input_config_dir", "/opt/ml/input/config"},
      {"output_dir", "/opt/ml/output"},
      {"output_data_dir", "/opt/ml/output/data"},
      {"output_intermediate_dir", "/opt/ml/output/intermediate"},
      {"hosts", resources.at("hosts")},
      {"current_host", resources.at("current_host")},
      {"network_interface_name", host.network_interface},
      {"resource_config", resources},
      {"input_data_config", input_data_config(spec)},
      {"num_cpus", host.cores},
      {"num_gpus", 0},
      {"num_neurons", 0},
      {"user_entry_point", program},
      {"module_name", program.ends_with(".py") ? program.substr(0, program.size() - 3) : program},
      {"module_dir", text_setting(spec, "sagemaker_submit_directory")},
      {"log_level", log_level.is_null() ? json::value(20) : log_level},
      {"framework_module",
       image.framework.empty()
           ? json::value()
           : json::value(fmt::format("sagemaker_{}_container.training:main", image.framework))},
      {"current_instance_type", spec.instance_type},
      {"current_instance_group", instance_group},
      {"current_instance_group_hosts", resources.at("hosts")},
      {"instance_groups", json::array(1, json::value(instance_group))},
      {"instance_groups_dict", json::object{{instance_group, resources.at("instance_groups").at(0)}}},
      {"distribution_instance_groups", json::array()},
      {"is_hetero", false}};
  Variables variables;
  for (const auto& [name, value] : facts) variables["SM_" + upper(name)] = variable_text(value);
  for (const auto& [key, value] : given.user) variables["SM_HP_" + upper(key)] = variable_text(value);
  std::set<std::string_view> channel_names;
  json::object& channel_folders = facts["channel_input_dirs"].emplace_object();
  for (const Channel& channel : spec.channels) {
    channel_folders[channel.name] = variables["SM_CHANNEL_" + upper(channel.name)] =
        "/opt/ml/input/data/" + channel.name;
    channel_names.insert(channel.name);
  }
  variables["SM_CHANNELS"] = to_json(json::array(channel_names.begin(), channel_names.end()));
  variables["SM_USER_ARGS"] = to_json(json::array(given.arguments.begin(), given.arguments.end()));
  variables["SM_HPS"] = variable_text(facts["hyperparameters"] = given.user);
  variables["SM_FRAMEWORK_PARAMS"] =
      variable_text(facts["additional_framework_parameters"] = given.framework);
  facts["job_name"] = variables["SAGEMAKER_JOB_NAME"] = spec.name;
  facts["is_master"] = host.index == 0;
  facts["master_hostname"] = host_name(0);
  facts["distribution_hosts"] = resources.at("hosts");
  variables["SM_TRAINING_ENV"] = variable_text(facts);
  variables["SAGEMAKER_REGION"] = region;
  variables["CURRENT_HOST"] = host_name(host.index);
  return variables;
}

bool uses_torchrun(const JobSpec& spec) {
  return spec.is_enabled("sagemaker_torch_distributed_enabled") ||
         spec.is_enabled("sagemaker_pytorch_ddp_enabled");
}

std::vector<Step> script_steps(const JobSpec& spec, const HostFacts& host, const fs::path& code,
                               const std::vector<std::string>& arguments) {
  const std::string program = text_setting(spec, "sagemaker_program");
  const bool is_package = fs::exists(code / "setup.py") && !program.ends_with(".sh");
  const bool is_python = is_package || program.ends_with(".py");
  if (!is_package && source_archive(spec) && !fs::exists(code / program))
    throw InputError("the entry point {} is not in {}", program, source_archive(spec)->uri());
  std::vector<Step> steps;
  if (is_python && fs::exists(code / "requirements.txt"))
    steps.push_back({"python", "-m", "pip", "install", "-r", "requirements.txt"});
  if (is_package) steps.push_back({"python", "-m", "pip", "install", "."});

  Step run{"python"};
  if (!is_python) {
    if (source_archive(spec) && program.find("..") == std::string::npos)
      fs::permissions(code / fs::path(program).relative_path(), fs::perms::owner_exec, fs::perm_options::add);
    // Through a shell, which runs a script that has no #! line.
    run = {"/bin/sh", "-c", R"(exec "$0" "$@")", fs::path(".") / program};
  } else {
    if (uses_torchrun(spec)) {
      run.insert(run.end(),
                 {"-m", "torch.distributed.run", fmt::format("--nnodes={}", spec.instance_count),
                  "--nproc_per_node=1", fmt::format("--node_rank={}", host.index),
                  "--master_addr=" + host_name(0), fmt::format("--master_port={}", host.master_port)});
    }
    if (is_package) run.emplace_back("-m");
    std::string module = fs::path(program).replace_extension();
    std::ranges::replace(module, '/', '.');
    run.push_back(is_package ? module : program);
  }
  run.insert(run.end(), arguments.begin(), arguments.end());
  steps.push_back(std::move(run));
  return steps;
}

}  // namespace

void lay_out_ml_folder(const JobSpec& spec, const HostFacts& host, const fs::path& ml) {
  for (const char* folder :
       {"input/config", "input/data", "code", "model", "output/data", "output/intermediate"})
    fs::create_directories(ml / folder);
  json::object hyperparameters;
  for (const auto& [key, text] : spec.hyperparameters) hyperparameters[key] = text;
  write_scratch_file(ml / "input/config/hyperparameters.json", to_json(hyperparameters));
  write_scratch_file(ml / "input/config/inputdataconfig.json", to_json(input_data_config(spec)));
  write_scratch_file(ml / "input/config/resourceconfig.json", to_json(resource_config(spec, host)));
}

bool runs_script(const JobSpec& spec, const Image& image) {
  if (!spec.entry_point.empty() || image.has_command()) return false;
  const bool names_script = !text_setting(spec, "sagemaker_program").empty();
  if (image.built_in && names_script)
    throw InputError("the image clary runs no script; leave out entry_point, or choose a framework's image");
  if (image.built_in && spec.instance_count > 1)
    throw InputError("the built-in algorithm trains on one instance; set instance_count to 1");
  if (!image.built_in && !names_script)
    throw InputError("nothing to run: give the estimator an entry_point, or the image's mapping a command");
  return names_script;
}

std::optional<Location> source_archive(const JobSpec& spec) {
  const std::string uri = text_setting(spec, "sagemaker_submit_directory");
  return uri.starts_with("s3://") ? std::optional(Location::parse(uri)) : std::nullopt;
}

Launch plan_launch(const JobSpec& spec, const Image& image, const HostFacts& host, const fs::path& ml) {
  Launch launch{.folder = "/opt/ml/code"};
  if (runs_script(spec, image)) {
    const Hyperparameters given(spec);
    launch.variables = toolkit_variables(spec, image, host, given);
    launch.steps = script_steps(spec, host, ml / "code", given.arguments);
    if (const fs::path local = text_setting(spec, "sagemaker_submit_directory"); local.is_absolute())
      launch.folder = local;
    launch.variables["PYTHONPATH"] = launch.folder;
    launch.variables["MASTER_ADDR"] = host_name(0);
    launch.variables["MASTER_PORT"] = std::to_string(host.master_port);
    launch.variables["GLOO_SOCKET_IFNAME"] = launch.variables["NCCL_SOCKET_IFNAME"] = host.network_interface;
  } else {
    Step run = !spec.entry_point.empty() ? spec.entry_point
               : image.has_command()     ? image.mapping->command
                                         : Step{sandboxed_clary};
    run.insert(run.end(), spec.arguments.begin(), spec.arguments.end());
    if (spec.entry_point.empty() && spec.arguments.empty()) run.emplace_back("train");
    launch.steps = {run};
  }
  launch.variables["TRAINING_JOB_NAME"] = spec.name;
  launch.variables["TRAINING_JOB_ARN"] = spec.kind.arn(spec.name);
  return launch;
}

}  // namespace clary::platform
