#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile/compile.h"
#include "net/http_server.h"
#include "serve/batcher.h"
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
  // As in a request to /invocations.
  json::object parameters;
  size_t limit = SIZE_MAX;
  bool with_input = false;
  bool logits = false;
};

struct EvaluateOptions {
  std::string model;
  fs::path file;
  data::ReadOptions reading;
  train::LabelMap labels;
  std::optional<nn::Precision> precision;
  bool as_json = false;
};

struct ServeOptions {
  std::vector<std::string> models;
  std::optional<nn::Precision> precision;
  net::ServerOptions server{.port = 8080};
  serve::Batcher::Options batching;
};

void tokenize(const TokenizeOptions& options);
void predict(const PredictOptions& options);
void evaluate(const EvaluateOptions& options);
// Returns the exit code.
int train(const train::Options& options);
void compile(const compile::Options& options, bool as_json);
void serve(const ServeOptions& options);

}  // namespace clary::cli
