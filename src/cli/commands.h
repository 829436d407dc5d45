#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile/compile.h"
#include "net/http_server.h"
#include "serve/batcher.h"
#include "serve/load_options.h"
#include "train/options.h"

// What each of the engine's commands does once its arguments are parsed.
namespace clary::cli {

// Texts from the command line or from a file.
struct TextInputs {
  std::vector<std::string> texts;
  fs::path file;
  data::ReadOptions reading;
};

struct TokenizeOptions {
  std::string model;
  TextInputs inputs;
};

struct PredictOptions {
  std::string model;
  TextInputs inputs;
  std::optional<nn::Precision> precision;
  std::optional<models::Task> task;
  // Paired with each text.
  std::optional<std::string> query;
  // As in a request to /invocations.
  json::object parameters;
  size_t limit = SIZE_MAX;
  bool with_input = false;
  bool logits = false;
  data::Conventions conventions;
  bool per_entity = false;
};

struct EvaluateOptions {
  std::string model;
  fs::path file;
  data::ReadOptions reading;
  data::Conventions conventions;
  train::LabelMap labels;
  std::optional<nn::Precision> precision;
  bool as_json = false;
};

struct ServeOptions {
  // None in a container.
  std::vector<std::string> models;
  serve::LoadOptions loading;
  // Where these are empty, the default depends on whether this is a container.
  std::optional<std::string> host;
  std::optional<int> port;
  std::optional<size_t> max_body_bytes;
  std::string socket_path;
  serve::Batcher::Options batching;
  std::string python;
  bool no_python = false;

  fs::path model_store;
  std::string management_host = "127.0.0.1";
  std::optional<int> management_port;
  std::optional<int> metrics_port;
  fs::path key_file = "key_file.json";
};

void tokenize(const TokenizeOptions& options);
void predict(const PredictOptions& options);
void predict_on_table(const models::Model& model, const PredictOptions& options);
void evaluate(const EvaluateOptions& options);
// Returns the exit code.
int train(const train::Options& options);
void compile(const compile::Options& options, bool as_json);
void serve(const ServeOptions& options);

}  // namespace clary::cli
