#include <re2/re2.h>

#include "platform/environments/python_environment.h"

namespace clary::platform {

Variables network_settings(const Variables& variables) {
  // Not the variables that name a cache or an install target: those folders are not the job's.
  static const RE2 wanted(
      "(?i:(https?|all|no)_proxy)"
      "|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO"
      "|PIP_((EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|(CLIENT_)?CERT|PROXY|(DEFAULT_)?TIMEOUT|"
      "RETRIES|CONFIG_FILE)"
      "|UV_((DEFAULT_)?INDEX|(EXTRA_)?INDEX_URL|NATIVE_TLS)"
      "|HF_(ENDPOINT|TOKEN|HUB_(OFFLINE|DISABLE_\\w+|\\w+_TIMEOUT)|DATASETS_OFFLINE)|HUGGING_FACE_HUB_TOKEN|"
      "TRANSFORMERS_OFFLINE");
  Variables settings = variables;
  std::erase_if(settings, [](const auto& variable) { return !RE2::FullMatch(variable.first, wanted); });
  return settings;
}

}  // namespace clary::platform
