#include "platform/kinds.h"

#include "base/error.h"
#include "platform/identity.h"

namespace clary::platform {

std::string Kind::arn(std::string_view name) const {
  return fmt::format("arn:aws:sagemaker:{}:{}:{}/{}", region, account_id, id, name);
}

std::string Kind::time_member(std::string_view event) const {
  return fmt::format("{}{}Time", api_name.substr(0, api_name.rfind("Job")), event);
}

Kind job_kind(std::string_view id) {
  for (const Kind& kind : kinds::jobs) {
    if (kind.id == id) return kind;
  }
  throw InputError("{} is not a kind of job", id);
}

}  // namespace clary::platform
