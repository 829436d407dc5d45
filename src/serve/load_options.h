#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/process.h"
#include "models/model.h"

namespace clary::serve {

// Whose defaults apply. With `none` there is no Python.
enum class Toolkit { none, huggingface, pytorch };

struct Interpreter {
  fs::path python;
  Variables variables;
  // Holds the packages that were installed for one model, if any.
  std::shared_ptr<TemporaryDirectory> packages;
};

// A model would run in Python, which the options forbid. The message says why it would.
class PythonNeeded : public InputError {
 public:
  using InputError::InputError;
};

inline constexpr int max_workers = 256;

struct LoadOptions {
  // By default each model's files decide.
  std::optional<Toolkit> toolkit;
  std::optional<nn::Precision> precision;
  // As Hugging Face names it. By default the model's files decide.
  std::string task;
  // The handler's file under code/, if not inference.py.
  std::string program;

  // Of each model that runs in Python.
  std::optional<int> workers;
  size_t max_queue = 256;
  double timeout_seconds = 60;
  double startup_timeout_seconds = 600;

  // An interpreter that has the requirements, of which there are none if the path is empty. Without
  // this function, a model that needs one is PythonNeeded.
  std::function<Interpreter(const fs::path& requirements)> find_python;
  // Called about every 100 ms while a caller waits for workers. What it throws ends the wait.
  std::function<void()> on_wait = [] {};
};

}  // namespace clary::serve
