#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace clary::cli {

// The arguments of `clary train` as a SageMaker container: hyperparameters are its options, with
// underscores, and the channels `train`, `validation` and `model` its inputs. Empty outside one.
std::vector<std::string> container_train_arguments(const fs::path& ml_folder = "/opt/ml");

}  // namespace clary::cli
