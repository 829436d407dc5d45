#pragma once

#include "serve/batcher.h"
#include "serve/catalog.h"
#include "serve/load_options.h"

namespace clary::serve {

struct ModelRequest {
  // A folder, an archive or a hub id.
  std::string reference;
  // By default the manifest's, or that of the folder or file.
  std::string name;
  // In place of the manifest's.
  std::string handler;
  // A folder whose code/ goes with a hub model.
  fs::path script_folder;
};

// Chooses between the engine and Python, and logs why. A model for the engine is then ready, and one for
// Python has no workers yet. A name and version that the catalog has are refused, but nothing is added to it.
std::shared_ptr<Served> load_model(const ModelRequest& request, const LoadOptions& options,
                                   const Catalog& catalog, Batcher& batcher);

// One for each core, up to a limit, because each holds its own copy of the model.
int default_workers();

}  // namespace clary::serve
