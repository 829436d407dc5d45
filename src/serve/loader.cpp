#include "serve/loader.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "models/unsupported.h"
#include "serve/engine_backend.h"
#include "serve/handlers/worker_pool.h"
#include "serve/model_files.h"

namespace clary::serve {
namespace {

// Those in the torchserve package.
constexpr std::array<std::string_view, 5> built_in_handlers{
    "base_handler", "text_classifier", "image_classifier", "image_segmenter", "object_detector"};

std::string name_of(const std::string& reference) {
  fs::path path = fs::absolute(reference).lexically_normal();
  if (!path.has_filename() || path.filename() == "model.tar.gz") path = path.parent_path();
  const std::string name = path.filename();
  if (name.ends_with(".tar.gz")) return path.stem().stem();
  return name.ends_with(".mar") ? path.stem().string() : name;
}

// It must serve as one step of a URL.
std::string checked_name(std::string name, const char* what) {
  static const RE2 plain(R"([A-Za-z0-9][\w.-]{0,127})");
  if (!RE2::FullMatch(name, plain))
    throw InputError("a model's {} takes up to 128 letters, digits and _.-, not \"{}\"", what, name);
  return name;
}

std::string module_of(std::string file) {
  if (file.ends_with(".py")) file.resize(file.size() - 3);
  std::ranges::replace(file, '/', '.');
  return file;
}

// Why a model runs in Python, and how.
struct PythonPlan {
  std::string toolkit;
  std::string reason;
  // A module, or none for the defaults alone.
  std::string handler;
};

class Loader {
 public:
  Loader(const ModelRequest& request, const LoadOptions& options)
      : request_(request),
        options_(options),
        files_(request.reference),
        code_root_(files_.hub_id ? request.script_folder : files_.folder) {
    served_->reference = request.reference;
    served_->name = request.name.empty() ? name_of(request.reference) : checked_name(request.name, "name");
    if (const std::string name = from_manifest("modelName"); request.name.empty() && !name.empty())
      served_->name = checked_name(name, "name");
    if (const std::string version = from_manifest("modelVersion"); !version.empty())
      served_->version = checked_name(version, "version");
    if (files_.hub_id) served_->hub_id = files_.hub_id->repository;
    served_->timeout_seconds = options.timeout_seconds;
    served_->startup_timeout_seconds = options.startup_timeout_seconds;
  }

  std::shared_ptr<Served> load(const Catalog& catalog, Batcher& batcher) {
    catalog.require_absent(*served_);
    const bool engine_only = options_.toolkit == Toolkit::none || request_.handler == "clary";
    std::optional<PythonPlan> plan = files_.manifest ? plan_for_archive(engine_only) : plan_for_script();
    if (engine_only) {
      if (plan)
        log::warning("{} {}, which is not run: only the engine was asked for", served_->name, plan->reason);
      use_engine(batcher, "only the engine was asked for");
      return served_;
    }
    if (!plan) plan = plan_for_pytorch();
    try {
      if (!plan) use_engine(batcher, "it has no custom script, and the engine supports it");
    } catch (const models::UnsupportedModel& error) {
      plan = {"huggingface", fmt::format("is not supported by the engine ({})", error.what())};
    }
    if (plan) use_python(*plan);
    return served_;
  }

 private:
  std::string from_manifest(const char* key) const {
    if (!files_.manifest) return "";
    return json_member<std::string>(files_.manifest->at("model").get_object(), key).value_or("");
  }

  std::optional<PythonPlan> plan_for_archive(bool engine_only) const {
    const std::string handler =
        request_.handler.empty() || engine_only ? from_manifest("handler") : request_.handler;
    const size_t colon = std::min(handler.find(':'), handler.size());
    const std::string module = module_of(fs::path(handler.substr(0, colon)).filename());
    if (module.empty() || module == "clary") return std::nullopt;
    if (files_.has(module + ".py") || engine_only)
      return PythonPlan{"torchserve", "has the handler " + handler, module + handler.substr(colon)};
    if (std::ranges::count(built_in_handlers, module) == 0)
      throw InputError("the handler {} is neither in the archive nor one of TorchServe's own", handler);
    // None of them can load such a model.
    if (files_.is_hugging_face()) return std::nullopt;
    return PythonPlan{"torchserve", "has the handler " + handler, "ts.torch_handler." + module};
  }

  std::optional<PythonPlan> plan_for_script() const {
    if (!request_.handler.empty() && request_.handler != "clary")
      throw InputError("{} has no MAR-INF/MANIFEST.json, so it takes no handler", request_.reference);
    if (code_root_.empty()) return std::nullopt;
    const std::string module = module_of(options_.program.empty() ? "inference" : options_.program);
    std::string stem = module;
    std::ranges::replace(stem, '.', '/');
    // The model servers have the model's own folder on the import path too.
    for (const std::string& file : {"code/" + stem + ".py", "code/" + stem + "/__init__.py", stem + ".py"}) {
      if (!fs::exists(code_root_ / file)) continue;
      const Toolkit toolkit =
          options_.toolkit.value_or(files_.is_hugging_face() ? Toolkit::huggingface : Toolkit::pytorch);
      return PythonPlan{toolkit == Toolkit::pytorch ? "pytorch" : "huggingface", "has the script " + file,
                        module};
    }
    if (!options_.program.empty())
      log::warning("SAGEMAKER_PROGRAM is {}, which is not in code/, so the defaults apply", options_.program);
    return std::nullopt;
  }

  std::optional<PythonPlan> plan_for_pytorch() const {
    if (options_.toolkit == Toolkit::pytorch) return PythonPlan{"pytorch", "is given to the PyTorch toolkit"};
    if (const std::string file = files_.torch_file(); !options_.toolkit && !file.empty())
      return PythonPlan{"pytorch", "has its weights in " + file};
    return std::nullopt;
  }

  void use_engine(Batcher& batcher, const char* reason) {
    const std::optional<models::Task> task = models::task_named(options_.task);
    if (!task && !options_.task.empty())
      throw models::UnsupportedModel("the engine does not run the task {}", options_.task);
    // Messages then name what the user gave, unless that was unpacked.
    const bool as_given = files_.hub_id || files_.folder == fs::absolute(request_.reference);
    const models::ModelSource source(as_given ? request_.reference : files_.folder.string());
    const std::shared_ptr<const models::Model> model =
        models::Model::load(source, options_.precision, models::Model::Keep::packed_only, task);
    served_->backend = make_engine_backend(model, batcher);
    log::info("{} runs on the native engine, because {}: {} in {} on {} threads ({})", served_->name, reason,
              task_name(model->config.task.value()), model->precision_name(), kernels::cpu_threads(),
              model->kernels.name);
  }

  void use_python(const PythonPlan& plan) {
    if (!options_.find_python)
      throw PythonNeeded("{} needs Python, because it {}", served_->name, plan.reason);
    const bool is_torchserve = plan.toolkit == "torchserve";
    log::info("{} runs in Python with {}, because it {}", served_->name,
              is_torchserve               ? "TorchServe's conventions"
              : plan.toolkit == "pytorch" ? "the PyTorch defaults"
                                          : "the Hugging Face defaults",
              plan.reason);
    const std::string listed = is_torchserve ? from_manifest("requirementsFile") : "code/requirements.txt";
    const bool has_requirements = !code_root_.empty() && fs::is_regular_file(code_root_ / listed);
    Launch launch{options_.find_python(has_requirements ? code_root_ / listed : ""), code_root_};
    if (!options_.task.empty()) launch.interpreter.variables["HF_TASK"] = options_.task;

    json::array import_path;
    if (!code_root_.empty() && !is_torchserve) import_path.emplace_back((code_root_ / "code").string());
    if (!code_root_.empty()) import_path.emplace_back(code_root_.string());
    launch.settings = {{"name", served_->name},      {"toolkit", plan.toolkit},
                       {"handler", plan.handler},    {"model_dir", files_.folder.string()},
                       {"import_path", import_path}, {"manifest", files_.manifest.value_or(json::object())},
                       {"hub_id", nullptr}};
    launch.settings["toolkit_was_named"] = options_.toolkit.has_value();
    if (files_.hub_id)
      launch.settings["hub_id"] = json::array{files_.hub_id->repository, files_.hub_id->revision};
    served_->backend = std::make_unique<WorkerPool>(
        served_->name, is_torchserve ? Backend::Kind::torchserve_handler : Backend::Kind::toolkit_handler,
        std::move(launch), options_, files_.owner);
  }

  const ModelRequest& request_;
  const LoadOptions& options_;
  const ModelFiles files_;
  // Never a hub model's own folder: naming a model is no consent to run its code.
  const fs::path code_root_;
  const std::shared_ptr<Served> served_ = std::make_shared<Served>();
};

}  // namespace

std::shared_ptr<Served> load_model(const ModelRequest& request, const LoadOptions& options,
                                   const Catalog& catalog, Batcher& batcher) {
  return Loader(request, options).load(catalog, batcher);
}

int default_workers() { return std::min(kernels::cpu_threads(), 8); }

}  // namespace clary::serve
