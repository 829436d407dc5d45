#include "cli/engine_arguments.h"

#include "cli/table_arguments.h"

namespace clary::cli {
namespace {

constexpr std::string_view inference_tasks =
    "text-classification, token-classification, feature-extraction or text-ranking";
constexpr int most = 1'000'000'000;

void add_model(CLI::App& command, const std::string& name, std::string& model) {
  command.add_option(name, model, "A folder, a model.tar.gz or a Hugging Face id")->required();
}

void add_inference_task(CLI::App& command, std::optional<models::Task>& task) {
  const auto parse = [&task](const std::string& name) {
    task = models::task_named(name);
    if (!task) throw InputError("--task is \"{}\", but must be {}", name, inference_tasks);
  };
  command.add_option_function<std::string>("--task", parse,
                                           fmt::format("{}. Default: the model's own", inference_tasks));
}

void add_reading(CLI::App& command, data::ReadOptions& reading, bool with_labels) {
  command.add_option("--text-column", reading.columns.text, "The column that holds the text");
  command.add_option("--pair-column", reading.columns.pair,
                     "The column that holds the second text of a pair");
  if (with_labels)
    command.add_option("--label-column", reading.columns.label, "The column that holds the label");
  command.add_option("--encoding", reading.encoding, "The file's encoding, such as Shift_JIS")
      ->capture_default_str();
}

void add_label_map(CLI::App& command, train::LabelMap& labels, const std::string& help) {
  const auto parse = [&labels](const std::vector<std::string>& renames) {
    for (const std::string& rename : renames) {
      const size_t equals = rename.find('=');
      if (equals == std::string::npos)
        throw InputError("--label-map takes FILE_LABEL=MODEL_LABEL, not \"{}\"", rename);
      labels[rename.substr(0, equals)] = rename.substr(equals + 1);
    }
  };
  command.add_option_function<std::vector<std::string>>("--label-map", parse, help)
      ->delimiter(',')
      ->allow_extra_args(false);
}

void add_text_inputs(CLI::App& command, TextInputs& inputs) {
  command.allow_extras();
  command.add_option("--input", inputs.file,
                     "A file of texts, in place of TEXT arguments; - is standard input");
  add_reading(command, inputs.reading, false);
}

void take_texts(const CLI::App& command, TextInputs& inputs) {
  inputs.texts = texts_after_options(command);
  if (!inputs.texts.empty() && !inputs.file.empty()) throw InputError("give texts or --input, not both");
}

void add_recipe(CLI::App& command, train::Recipe& recipe) {
  add_number(command, "--epochs", recipe.epochs, 1, 1e6, "Default: 3, or more for a small file");
  add_number(command, "--max-steps", recipe.max_steps, 1, most, "Stop after this many optimiser steps");
  add_number(command, "--learning-rate", recipe.learning_rate, 1e-12, 1e6,
             "The peak rate. Default: by the model's size");
  add_number(command, "--batch-size", recipe.batch_size, 1, most,
             "Examples in each step. Default: 16 texts, or up to 128 windows");
  add_number(command, "--micro-batch-tokens", recipe.micro_batch_tokens, 1, 32768,
             "Tokens in each pass. Default: about 1 GB of activations");
  add_number(command, "--weight-decay", recipe.weight_decay, 0, 100, "Not applied to biases and norms")
      ->capture_default_str();
  add_number(command, "--warmup-ratio", recipe.warmup_ratio, 0, 1, "The share of steps with a rising rate")
      ->capture_default_str();
  add_number(command, "--max-grad-norm", recipe.max_grad_norm, 0, most, "0 turns clipping off")
      ->capture_default_str();
  add_number(command, "--dropout", recipe.dropout, 0, 0.9, "Default: the model's own rates");
  add_number(command, "--patience", recipe.patience, 0, most,
             "Stop after this many epochs without progress; 0 never does")
      ->capture_default_str();
  command.add_flag("--freeze-encoder", recipe.freeze_encoder, "Train only the head");
  command.add_flag_callback("--no-shuffle", [&recipe] { recipe.shuffle = false; }, "Keep the file's order");
  command.add_option("--seed", recipe.seed, "For shuffling, dropout and the new head")->capture_default_str();
}

void add_train(CLI::App& app, int& exit_code) {
  const auto options = std::make_shared<train::Options>();
  CLI::App& command =
      *app.add_subcommand("train", "Fine-tune a model on labelled text, or train one on an event log");
  command.footer("Example: clary train --model roberta-base --train reviews.csv --output sentiment");
  command.add_option("--model", options->model,
                     "A folder, a model.tar.gz or a Hugging Face id; tabbert for a new table model");
  command
      .add_option("--train", options->train_file, "A CSV, TSV, JSON Lines or CoNLL file, or a folder of them")
      ->required();
  command.add_option("--output", options->output, "The folder for the trained model")->required();
  CLI::Option* validation =
      command.add_option("--validation", options->validation_file, "Default: a tenth of the training file");
  add_number(command, "--validation-fraction", options->validation_fraction, 0, 0.9,
             "The share of the training file to hold out")
      ->excludes(validation);
  std::map<std::string, models::Task> tasks;
  for (const auto task :
       {models::Task::text_classification, models::Task::token_classification,
        models::Task::table_pretraining, models::Task::table_classification, models::Task::table_regression})
    tasks.emplace(task_name(task), task);
  add_choice(command, "--task", options->task, tasks, "Default: what the file is labelled for");
  add_reading(command, options->reading, true);
  add_label_map(command, options->validation_labels, "Renames the validation file's labels: OLD=NEW,...");
  add_number(command, "--max-length", options->max_length, 3, most,
             "Tokens in each sequence. Default: the model's limit, at most 512");
  add_recipe(command, options->recipe);
  add_precision(command, options->precision);
  command.add_option("--checkpoint-dir", options->checkpoint_parent, "Default: the output folder");
  add_number(command, "--checkpoint-steps", options->checkpoint_steps, 1, most, "Default: by time");
  add_number(command, "--log-steps", options->log_steps, 1, most, "Log the loss this often");
  command.add_flag_callback(
      "--no-checks", [options] { options->makes_checks = false; }, "Do not look for faults in the run");
  command.add_flag("--overwrite", options->overwrite,
                   "Replace a model or another run's checkpoint in the output folder");
  add_table_training(command, options->table);
  command.callback([options, &exit_code] { exit_code = train(*options); });
}

void add_evaluate(CLI::App& app) {
  const auto options = std::make_shared<EvaluateOptions>();
  CLI::App& command = *app.add_subcommand("evaluate", "Score a model on a labelled file");
  command.footer("Example: clary evaluate sentiment held-out.csv --json");
  add_model(command, "MODEL", options->model);
  command.add_option("FILE", options->file, "Labelled text or rows")->required();
  add_conventions(command, options->conventions);
  add_reading(command, options->reading, true);
  add_label_map(command, options->labels, "Renames the file's labels to the model's: 0=NEGATIVE,1=POSITIVE");
  add_precision(command, options->precision);
  command.add_flag("--json", options->as_json, "Print one JSON object");
  command.callback([options] { evaluate(*options); });
}

template <class T>
void add_parameter(CLI::App& command, const std::string& key, json::object& parameters,
                   const std::string& help) {
  std::string name = "--" + key;
  std::ranges::replace(name, '_', '-');
  command.add_option_function<T>(name, [key, &parameters](const T& value) { parameters[key] = value; }, help);
}

void add_predict(CLI::App& app) {
  const auto options = std::make_shared<PredictOptions>();
  CLI::App& command = *app.add_subcommand(
      "predict", "Print a JSON line of answers for each TEXT after MODEL, or each row of a file");
  command.footer("Example: clary predict sentiment \"Fits well and looks great\"");
  add_model(command, "MODEL", options->model);
  add_text_inputs(command, options->inputs);
  add_precision(command, options->precision);
  add_inference_task(command, options->task);
  command.add_option_function<std::string>(
      "--query", [options](const std::string& query) { options->query = query; },
      "Score each text as an answer to this");
  add_number(command, "--limit", options->limit, 1, most, "Answer only this many inputs");
  command.add_flag("--logits", options->logits,
                   "Print the logits of each text or token, in the order of the labels");
  add_conventions(command, options->conventions);
  command.add_flag("--per-entity", options->per_entity,
                   "Of a table: answer for each entity, and not for each row");
  command.add_flag("--with-input", options->with_input, "Print each text beside its answer");
  add_parameter<int>(command, "top_k", options->parameters, "List this many labels");
  add_parameter<std::string>(command, "function_to_apply", options->parameters,
                             "softmax, sigmoid, or none for logits");
  add_parameter<std::string>(command, "aggregation_strategy", options->parameters,
                             "none, simple, first, average, max or words");
  add_parameter<std::string>(command, "pooling", options->parameters,
                             "cls, mean, max, or none for a vector a token. Default: the model's own");
  add_parameter<bool>(command, "normalize", options->parameters, "true or false. Default: as the model says");
  add_parameter<int>(command, "dimensions", options->parameters, "Keep this many of a vector's values");
  add_parameter<std::string>(command, "prompt", options->parameters, "Goes before each text to embed");
  add_parameter<std::string>(command, "prompt_name", options->parameters, "One of the model's own prompts");
  add_parameter<int>(command, "max_length", options->parameters,
                     "Tokens in each sequence. Default: as in training");
  command.callback([options, &command] {
    take_texts(command, options->inputs);
    predict(*options);
  });
}

void add_tokenize(CLI::App& app) {
  const auto options = std::make_shared<TokenizeOptions>();
  CLI::App& command = *app.add_subcommand(
      "tokenize",
      "Print a JSON line of token ids and offsets for each TEXT after MODEL, or each row of a file");
  command.footer("Example: clary tokenize bert-base-cased \"Hello, world\"");
  add_model(command, "MODEL", options->model);
  add_text_inputs(command, options->inputs);
  command.callback([options, &command] {
    take_texts(command, options->inputs);
    tokenize(*options);
  });
}

void add_compile(CLI::App& app) {
  const auto options = std::make_shared<compile::Options>();
  CLI::App& command = *app.add_subcommand("compile", "Quantise a model to int8, and check it against fp32");
  command.footer("Example: clary compile sentiment --data reviews.csv --output sentiment-int8");
  add_model(command, "MODEL", options->model);
  command.add_option("--output", options->output, "The folder for the compiled model")->required();
  add_inference_task(command, options->task);
  command.add_option("--data", options->data,
                     "Text or rows like those that the model will see, ideally not its training data");
  add_reading(command, options->reading, false);
  add_conventions(command, options->conventions);
  add_number(
      command, "--min-agreement", options->min_agreement, 0, 1,
      "The share of answers that must match fp32. Default: 0.99; with --layers, 0.95, or 0.9 of entities");
  add_number(command, "--tie-margin", options->tolerances.tie_margin, 0, 1,
             "Answers whose top two probabilities are closer are left out")
      ->capture_default_str();
  add_number(command, "--min-cosine", options->tolerances.min_cosine, 0, 1,
             "A vector matches fp32's from this cosine up")
      ->capture_default_str();
  add_number(command, "--score-distance", options->tolerances.score_distance, 0, 100,
             "A score matches fp32's within this many standard deviations")
      ->capture_default_str();
  add_number(command, "--layers", options->layers, 1, most,
             "First distil the model into this many layers, on --data");
  add_number(command, "--distill-steps", options->distilling_steps, 1, 1e6,
             "Default: three passes over the text, from 1,500 to 10,000");
  add_number(command, "--wide-layers", options->wide_layers, 0, most,
             "Keep at least this many of the most sensitive layers in bf16");
  command.add_flag("--overwrite", options->overwrite,
                   "Replace a model in the output folder that is not compiled");
  const CLI::Option* as_json = command.add_flag("--json")->description("Print one JSON object");
  command.callback([options, as_json] { compile(*options, as_json->count() > 0); });
}

}  // namespace

void add_precision(CLI::App& command, std::optional<nn::Precision>& precision) {
  add_choice(command, "--precision", precision,
             {{"fp32", nn::Precision::fp32}, {"bf16", nn::Precision::bf16}},
             "Default: bf16 where the CPU has it");
}

void add_engine_commands(CLI::App& app, int& exit_code) {
  add_train(app, exit_code);
  add_evaluate(app);
  add_predict(app);
  add_tokenize(app);
  add_compile(app);
  add_serve_command(app);
}

}  // namespace clary::cli
