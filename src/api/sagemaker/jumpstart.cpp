#include "api/sagemaker/jumpstart.h"

namespace clary::api {

bool asks_for_jumpstart_catalogue(const net::Request& head) {
  return (head.method == "GET" || head.method == "HEAD") && head.path.starts_with("/jumpstart-cache-prod-") &&
         head.path.ends_with("/models_manifest.json");
}

// The SDK needs an entry to suggest in place of the one that it did not find.
net::Response jumpstart_catalogue() {
  return {.content_type = "application/json",
          .body = R"([{"model_id": "clary-has-no-jumpstart-models", "version": "1.0.0", )"
                  R"("min_version": "2.0.0", "spec_key": "none"}])",
          .headers = {{"ETag", "\"1\""}}};
}

}  // namespace clary::api
