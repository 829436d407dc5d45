#pragma once

#include "base/process.h"
#include "platform/fields.h"
#include "platform/objects/object.h"
#include "platform/tags.h"

namespace re2 {
class RE2;
}

// Members that several of SageMaker's requests have.
namespace clary::platform {

std::string matching_text(Fields& fields, std::string_view name, size_t max_length, const re2::RE2& pattern);
// Of a job, a model, an endpoint or a variant.
std::string resource_name(Fields& fields, std::string_view name);

Location location_of(Fields& fields, std::string_view name);
// Its key is empty or ends in a slash.
Location folder_of(Fields& fields, std::string_view name);

// From LocalPath.
fs::path local_path_of(Fields& fields, const fs::path& usual);

Tags read_tags(Fields& request);
// Removes them, since they are stored apart.
Tags take_tags(json::object& request);
// From Environment.
Variables read_variables(Fields& request, size_t max_length);

}  // namespace clary::platform
