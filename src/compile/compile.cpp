#include "compile/compile.h"

#include <algorithm>

#include "base/log.h"
#include "compile/candidate.h"
#include "compile/distill.h"
#include "models/output_folder.h"
#include "models/weights.h"

namespace clary::compile {
namespace {

constexpr double usual_agreement = 0.99;

// An entity counts as two differences where a label counts as one.
double usual_distilled_agreement(const models::Config& config) {
  return config.task == models::Task::token_classification ? 0.9 : 0.95;
}

double seconds_to_score(const models::Model& model, std::span<models::Encoded> inputs, std::string title) {
  Progress progress(std::move(title), std::ssize(inputs));
  const Stopwatch stopwatch;
  model.score_all(inputs, &progress);
  return stopwatch.seconds();
}

std::vector<data::Example> read_texts(const Options& options, const models::Config& config) {
  if (options.data.empty()) {
    log::warning(
        "no --data, so the check is weaker: it uses a small built-in sample, which may be unlike your text");
    return built_in_sample(config.usually_takes_pairs());
  }
  data::ReadOptions reading = options.reading;
  reading.annotation = data::Annotation::none;
  reading.preferred_columns = config.columns;
  std::vector<data::Example> examples = data::read_corpus(options.data, reading).examples;
  if (config.task == models::Task::text_ranking && !examples.empty() && !examples[0].pair) {
    throw InputError(
        "a ranker is checked on pairs; name the query's column with --text-column, and the text's with "
        "--pair-column");
  }
  if (config.task == models::Task::feature_extraction) {
    // An embedder sees each text of a pair alone.
    for (size_t i = 0, count = examples.size(); i < count; ++i) {
      if (auto pair = std::exchange(examples[i].pair, std::nullopt)) examples.push_back({*std::move(pair)});
    }
  }
  return examples;
}

data::EventLog read_log(const Options& options, const models::Config& config) {
  if (options.data.empty())
    throw InputError("a table model is compiled with --data: rows like those that it will see");
  const data::Schema& schema = config.table->schema;
  return read_events(read_raw_table(options.data, hints_for(schema, options.reading.encoding)), schema,
                     options.conventions);
}

// Asks for twice what the check will, so that a model which passes here rarely fails there by chance.
void choose_wide_layers(Candidate& candidate, const Texts& selection, const Options& options) {
  // Looser limits for a distilled model are meant for the distilling.
  const double min_agreement =
      options.layers > 0 ? usual_agreement : options.min_agreement.value_or(usual_agreement);
  const Tolerances tolerances = options.layers > 0 ? Tolerances{} : options.tolerances;
  std::vector<models::Encoded> inputs = selection.inputs;
  for (int wide = std::min(options.wide_layers, candidate.layer_count());;
       wide = std::min(std::max(2 * wide, 2), candidate.layer_count())) {
    candidate.keep_wide(wide, selection);
    if (wide == candidate.layer_count()) return;
    seconds_to_score(candidate.model(), inputs, "trying int8");
    const Agreement agreement = compare(candidate.model(), selection, inputs, tolerances);
    log::info("with {} of {} layers wide, {} of {} {} agree on the selection texts", wide,
              candidate.layer_count(), agreement.same, agreement.compared, agreement.unit);
    if (2 * static_cast<double>(agreement.compared - agreement.same) <=
        (1 - min_agreement) * static_cast<double>(agreement.compared))
      return;
  }
}

std::string ways_to_loosen(const Agreement& agreement) {
  if (agreement.cosines)
    return fmt::format("lower --min-agreement or --min-cosine (the mean cosine is {:.4f})",
                       agreement.cosines->mean);
  return agreement.unit == "scores" ? "lower --min-agreement or raise --score-distance"
                                    : "lower --min-agreement";
}

void require_agreement(const Report& report, const Options& options) {
  const Agreement& agreement = report.agreement;
  if (agreement.compared == 0 && report.min_agreement > 0) {
    throw CheckFailed(
        "all {} {} of the check are near-ties, so nothing could be compared and no model was written. "
        "Train the model further, pass --data that it is surer of, or lower --tie-margin.",
        agreement.near_ties, agreement.unit);
  }
  if (static_cast<double>(agreement.compared) * (1 - report.min_agreement) < 1 && report.min_agreement < 1) {
    log::warning("the check is weak: {} {} are too few to measure {:g}%. More --data makes it stronger.",
                 agreement.compared, agreement.unit, 100 * report.min_agreement);
  }
  if (agreement.share() < report.min_agreement) {
    throw CheckFailed(
        "the compiled model agrees with fp32 on {:.2f}% of {} {}, below {:g}%, so no model was written. "
        "{}, give more --data, or {}.",
        100 * agreement.share(), agreement.compared, agreement.unit, 100 * report.min_agreement,
        options.layers > 0
            ? "Raise --layers or --distill-steps"
            : fmt::format("Keep more than {} layers wide with --wide-layers", report.wide_layers.size()),
        ways_to_loosen(agreement));
  }
}

std::unique_ptr<Candidate> quantize_model(const models::ModelSource& source, models::Model& model,
                                          Split& split, const Options& options) {
  seconds_to_score(model, split.selection.inputs, "running fp32");
  // Stops at damaged weights before they are rounded.
  model.logits(split.selection.inputs[0]);
  auto candidate = std::make_unique<Candidate>(source, model, split.calibration);
  choose_wide_layers(*candidate, split.selection, options);
  return candidate;
}

void require_distillable(const models::Config& config, const Options& options) {
  if (options.layers == 0 && options.distilling_steps > 0) throw InputError("--distill-steps needs --layers");
  if (options.layers == 0) return;
  if (config.table)
    throw InputError("--layers is for models of text; train a table model with fewer layers instead");
  if (options.layers >= config.layers)
    throw InputError("--layers must be below the {} that {} has", config.layers, options.model);
  if (options.data.empty())
    throw InputError("--layers needs --data: some thousands of texts like those that the model will see");
}

size_t bytes_of(const models::Network& network) {
  size_t bytes = 0;
  for (const models::Module& module : network.modules())
    bytes += module.weight->bytes() + (module.bias != nullptr ? module.bias->bytes() : 0);
  return bytes;
}

}  // namespace

Report compile_model(const Options& options) {
  const models::ModelSource source(options.model);
  if (read_config(source).compiled) throw InputError("{} is already compiled", options.model);
  require_distillable(read_config(source), options);
  models::OutputFolder output(options.output, source.folder());
  // A compiled model can be made again; a trained one may be the only copy.
  if (const auto existing = output.existing_model(); !options.overwrite && !(existing && existing->compiled))
    output.require_no_model();

  const auto reference =
      models::Model::load(source, nn::Precision::fp32, models::Model::Keep::weights, options.task);
  Split split = reference->config.table
                    ? split_windows(*reference, read_log(options, reference->config))
                    : split_texts(*reference, read_texts(options, reference->config), options.layers > 0);
  log::info("{} inputs calibrate, {} choose the layers that stay wide, and {} only check",
            split.calibration.inputs.size(), split.selection.inputs.size(), split.check.inputs.size());
  std::unique_ptr<Candidate> candidate = quantize_model(source, *reference, split, options);
  const Distillation distillation{options.layers, options.distilling_steps,
                                  options.output / "clary-distilling"};
  if (options.layers > 0) {
    const auto student = distill(source, *reference, candidate->model(), split.training, distillation);
    candidate = quantize_model(source, *student, split, options);
  }

  std::vector<models::Encoded> compiled = split.check.inputs;
  const double fp32_seconds = seconds_to_score(*reference, split.check.inputs, "checking fp32");
  const double compiled_seconds = seconds_to_score(candidate->model(), compiled, "checking int8");
  Report report{.agreement = compare(*reference, split.check, compiled, options.tolerances),
                .min_agreement = options.min_agreement.value_or(
                    options.layers > 0 ? usual_distilled_agreement(reference->config) : usual_agreement),
                .checked_texts = compiled.size(),
                .layers = candidate->layer_count(),
                .wide_layers = candidate->wide_layer_names(),
                .fp32_bytes = bytes_of(reference->network),
                .speed_up = fp32_seconds / compiled_seconds};
  require_agreement(report, options);
  output.publish(candidate->model());
  if (options.layers > 0) fs::remove_all(distillation.checkpoint_folder);
  report.compiled_bytes = fs::file_size(options.output / weights_file_name(candidate->model().config));
  return report;
}

}  // namespace clary::compile
