#pragma once

#include "platform/jobs/staging.h"
#include "platform/serving/model_spec.h"

namespace clary::platform {

// Makes `folder` what the model's container sees as /opt/ml/model. It may use the folder's parent for scratch
// files.
void stage_model(Platform& platform, const ModelSpec& model, const fs::path& folder,
                 const Heartbeat& heartbeat);

}  // namespace clary::platform
