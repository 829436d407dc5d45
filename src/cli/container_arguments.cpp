#include "cli/container_arguments.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/json.h"
#include "base/user_folders.h"

namespace clary::cli {

std::vector<std::string> container_train_arguments(const fs::path& ml_folder) {
  const fs::path file = ml_folder / "input/config/hyperparameters.json";
  if (!fs::exists(file)) return {};
  const fs::path checkpoints = path_variable({"CLARY_CHECKPOINT_DIR"}, ml_folder / "checkpoints");
  // Anywhere but the model's folder, which is uploaded even if the job is stopped.
  std::map<std::string, std::string> options{
      {"checkpoint-dir", fs::exists(checkpoints) ? checkpoints : fs::temp_directory_path()},
      {"output", ml_folder / "model"}};
  const json::object hyperparameters = read_json_object(file);
  for (const auto& entry : hyperparameters) {
    std::string name(entry.key());
    if (name.starts_with("sagemaker_") || name.starts_with('_')) continue;
    std::string value = json_member<std::string>(hyperparameters, name).value_or("");
    // Framework estimators and tuners send strings as JSON.
    if (value.size() > 1 && value.starts_with('"') && value.ends_with('"'))
      value = parse_json(value, name).as_string();
    std::ranges::replace(name, '_', '-');
    if (value != "None" && value != "null") options[name] = value;
  }
  std::error_code none;
  for (const fs::directory_entry& channel : fs::directory_iterator(ml_folder / "input/data", none)) {
    if (!channel.is_directory()) continue;
    const std::string name =
        channel.path().filename() == "training" ? "train" : channel.path().filename().string();
    if (name != "train" && name != "validation" && name != "model") {
      throw InputError("the built-in algorithm reads the channels train, validation and model, not {}", name);
    }
    // A lone file need not have a name that says it is data.
    const std::vector<fs::path> files(fs::directory_iterator(channel), {});
    options[name] = name != "model" && files.size() == 1 ? files[0] : channel.path();
  }
  if (!options.contains("train")) throw InputError("the built-in algorithm needs a channel named train");
  const bool is_for_table = options.contains("entity-column") || options.contains("time-column") ||
                            (options.contains("task") && options["task"].starts_with("table-"));
  if (!options.contains("model") && !is_for_table)
    throw InputError(
        R"(the built-in algorithm needs the hyperparameter "model", such as roberta-base, or a channel of that name)");
  std::vector<std::string> arguments{"train"};
  for (const auto& [name, value] : options) arguments.push_back(fmt::format("--{}={}", name, value));
  return arguments;
}

}  // namespace clary::cli
